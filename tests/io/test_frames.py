import numpy as np
import pytest
from PIL import Image

from torchtrack.errors import InputError
from torchtrack.io.frames import open_clip


@pytest.fixture
def grey(numbered):
    return numbered()[..., 0]


def save(folder, frames, pattern="{}.png"):
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / pattern.format(index))


def read_all(source):
    with open_clip(source) as reader:
        return np.stack(reader.read(99)[0])


@pytest.mark.parametrize("pattern", ["{}.png", "Frame {}.PNG", "é顔_{}_left.TIF", "s01-{:03}.bmp"])
def test_numbers_sort_as_numbers(tmp_path, grey, pattern):
    save(tmp_path, grey, pattern)
    np.testing.assert_array_equal(read_all(tmp_path), grey)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: np.dstack([frame] * 3),
        lambda frame: np.dstack([frame] * 3 + [np.full_like(frame, 255)]),
        lambda frame: np.dstack([frame, np.full_like(frame, 255)]),
        lambda frame: frame.astype(np.uint16) * 257,
        lambda frame: frame.astype(np.uint16) * 16,
    ],
    ids=["rgb", "rgba", "grey and alpha", "16 bits", "12 bits in 16"],
)
def test_every_kind_of_pixel_gives_the_same_frames(tmp_path, grey, convert):
    save(tmp_path, map(convert, grey))
    np.testing.assert_array_equal(read_all(tmp_path), grey)


def test_colour_is_rgb(tmp_path):
    save(tmp_path, [np.zeros((9, 9, 3), np.uint8) + np.array([200, 60, 30], np.uint8)])
    assert open_clip(tmp_path / "0.png", colour=True).read(1)[0][0][0, 0].tolist() == [200, 60, 30]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_rotation(tmp_path, grey, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    Image.fromarray(np.rot90(grey[0])).save(tmp_path / name, exif=exif, quality=100)
    np.testing.assert_allclose(read_all(tmp_path / name)[0], grey[0], atol=2)


def test_stray_files_are_not_frames(tmp_path, grey):
    save(tmp_path, grey, "f{}.png")
    for name in (".DS_Store", "._f1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_bytes(b"junk")
    for name in ("Folder.jpg", "f3 copy.png"):
        Image.fromarray(grey[0, :20]).save(tmp_path / name)
    np.testing.assert_array_equal(read_all(tmp_path), grey)


def test_two_sequences_in_one_folder_are_refused(tmp_path, grey):
    save(tmp_path, grey, "left{}.png")
    save(tmp_path, grey, "right{}.png")
    with pytest.raises(InputError, match=r"left0\.png and right0\.png have the same frame number"):
        open_clip(tmp_path)


def test_a_damaged_image_leaves_a_gap(tmp_path, grey):
    save(tmp_path, grey)
    (tmp_path / "1.png").write_bytes(b"junk")
    reader = open_clip(tmp_path)
    frames, times = reader.read(2)
    np.testing.assert_array_equal(frames, grey[[0, 2]])
    assert times.tolist() == [0, 2 / 30]
    assert "1.png" in reader.damage


def test_frames_of_two_sizes_are_refused(tmp_path, grey):
    save(tmp_path, [grey[0], grey[1, :20]])
    with pytest.raises(InputError, match=r"is 64x20 but 0\.png is 64x48"):
        read_all(tmp_path)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".pgm"])
def test_several_frames_are_not_taken_for_the_first(tmp_path, grey, suffix):
    path = tmp_path / f"a{suffix}"
    first, *others = map(Image.fromarray, grey)
    first.save(path)
    assert len(read_all(path)) == 1
    if suffix == ".pgm":
        path.write_bytes(path.read_bytes() * 2)
    else:
        first.save(path, save_all=True, append_images=others)
    for source in (path, tmp_path):
        with pytest.raises(InputError, match="several images"):
            open_clip(source)


@pytest.mark.parametrize("suffix", [".gif", ".apng", ".avif"])
def test_an_animation_is_a_video(tmp_path, grey, suffix):
    if suffix not in Image.registered_extensions():
        pytest.skip("this Pillow cannot write it")
    first, *others = map(Image.fromarray, grey)
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=others, duration=40)
    assert len(read_all(tmp_path / f"a{suffix}")) == len(grey)


def test_a_cameras_preview_is_not_a_second_frame(tmp_path, grey):
    first, second = map(Image.fromarray, grey[:2])
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second])
    assert len(read_all(tmp_path / "a.jpg")) == 1


def test_pictures_keep_their_colour_and_their_names(tmp_path, numbered):
    frames = numbered(3) // np.array([1, 2, 3], np.uint8)
    save(tmp_path, frames)
    (tmp_path / "1.png").write_bytes(b"junk")
    reader = open_clip(tmp_path, fps=10)
    pictures, times = reader.pictures(9)
    np.testing.assert_array_equal([each.pixels for each in pictures], frames[[0, 2]])
    assert (reader.files, times.tolist()) == (["0.png", "2.png"], [0, 0.2])


def test_photographs_named_by_person_and_pose_are_not_sequences(tmp_path, grey):
    for pose in ("angry", "happy", "neutral", "sad"):
        save(tmp_path, grey[:2], "AF0{}" + pose + ".png")
    assert len(read_all(tmp_path)) == 8
