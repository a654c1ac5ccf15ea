"""Every face, its number and its shots."""

import cv2
import numpy as np
import pytest

import torchtrack as tt
from torchtrack.config import MAX_FACES

BOTH_WAYS = pytest.mark.parametrize("causal", [False, True])


def everyone(frames, **settings):
    return tt.PointTracker(face="all", device="cpu", **settings).track(frames)


@pytest.mark.parametrize(("across", "size"), [(2, (360, 640)), (5, (720, 1280))])
def test_each_face_of_a_video_call_is_found_once(across, size, actors, stage, off):
    frames, truths = stage(2, size), []
    for index, actor in enumerate(actors[: across**2]):
        row, column = divmod(index, across)
        place = complex((column + 0.5) * size[1], (row + 0.5) * size[0]) / across
        truths.append(actor.draw(frames[0], place, size[0] / across / 3.6))
    frames[1] = frames[0]
    faces = everyone(frames)
    assert len(faces) == faces[0].info.faces == across**2 <= MAX_FACES
    assert all(min(off(face, truth).max() for face in faces) < 5 for truth in truths)


@BOTH_WAYS
def test_a_late_partner_gets_a_number_of_their_own(causal, actors, stage, off):
    frames = stage(30, (240, 480))
    first = [actors[1].draw(frame, 360 + 120j + t, 60) for t, frame in enumerate(frames)]
    second = [actors[2].draw(frame, 110 + 120j + t, 66) for t, frame in enumerate(frames[13:])]
    faces = everyone(frames, causal=causal)
    assert len(faces) == 2
    assert off(faces[0], first).max() < 5
    assert faces[1].success.tolist() == [False] * 13 + [True] * 17
    assert off(faces[1][13:], second).max() < 5
    alone = tt.PointTracker(face=1, device="cpu", causal=causal).track(frames)
    np.testing.assert_array_equal(alone.points, faces[1].points)


@pytest.mark.parametrize("pair", [(0, 5), (7, 12)])
def test_people_who_cross_keep_their_numbers(pair, actors, stage, off):
    frames, back, front = stage(60, (200, 480)), [], []
    for t, frame in enumerate(frames):
        back.append(actors[pair[0]].draw(frame, 400 - 5.4 * t + 96j, 46))
        front.append(actors[pair[1]].draw(frame, 80 + 5.4 * t + 104j, 56))
    faces = everyone(frames)
    assert len(faces) == 2
    assert off(faces[0], front).max() < 6
    assert off(faces[1], back)[np.r_[:18, 42:60]].max() < 6


def test_a_portrait_on_the_wall_comes_after_someone_who_moves(actors, stage, off):
    frames = stage(30, (240, 480))
    portrait = [actors[3].draw(frame, 360 + 120j, 70) for frame in frames]
    man = [actors[4].draw(frame, 100 + 120j + t / 2, 50) for t, frame in enumerate(frames[10:])]
    faces = everyone(frames)
    assert off(faces[0][10:], man).max() < 5
    assert off(faces[1], portrait).max() < 5


@BOTH_WAYS
@pytest.mark.parametrize("first", [0, 6, 12, 18])
def test_another_person_in_the_same_seat_is_another_shot(first, causal, actors, stage):
    frames = stage(24)
    for t, frame in enumerate(frames):
        actors[first + (t >= 17)].draw(frame, 160 + 120j + t / 3)
    [tracks] = everyone(frames, causal=causal)
    assert tracks.success.all()
    assert tracks.shot.tolist() == [0] * 17 + [1] * 7


@pytest.mark.parametrize(("gap", "shots"), [(6, 1), (36, 2)])
def test_a_face_that_is_back_after_a_second_is_another_shot(gap, shots, actor, stage):
    frames = stage(gap + 16)
    for frame in (*frames[:8], *frames[-8:]):
        actor.draw(frame, 160 + 120j)
    [tracks] = everyone(frames)
    assert tracks.success.tolist() == [True] * 8 + [False] * gap + [True] * 8
    assert tracks.shot[-1] == shots - 1


@BOTH_WAYS
def test_a_face_followed_without_a_break_is_never_refused_for_its_looks(causal, actors, stage):
    ends = stage(2)
    for frame, actor in zip(ends, (actors[2], actors[21]), strict=True):
        actor.draw(frame, 160 + 120j)
    ends[1] //= 3
    frames = np.stack(
        [cv2.addWeighted(ends[0], 1 - w, ends[1], w, 0) for w in np.linspace(0, 1, 40)]
    )
    [tracks] = everyone(frames, causal=causal)
    assert tracks.success.all()
    assert not tracks.shot.any()


@pytest.mark.parametrize("as_folder", [True, False])
def test_unrelated_photographs_are_each_a_shot(as_folder, actors, stage, tmp_path):
    frames = stage(8)
    for index, frame in enumerate(frames):
        actors[index].draw(frame, 160 + 120j)
        cv2.imwrite(str(tmp_path / f"{index}.png"), frame[..., ::-1])
    [tracks] = everyone(tmp_path if as_folder else frames)
    assert tracks.shot.tolist() == tracks.meshes.frames.tolist() == list(range(8))
    assert tracks.appearance.frames.tolist() == list(range(8))
    assert tracks.info.files == ([f"{index}.png" for index in range(8)] if as_folder else None)


def test_real_people_with_their_hands_and_heads_in_motion(data):
    assert [each.success.all() for each in everyone(data / "gestures/two-people.gif")] == [True] * 2
    for tracks in tt.PointTracker(device="cpu").track(sorted(data.glob("gestures/*.mkv"))):
        assert tracks.success.float().mean() >= 0.9
        assert not tracks.shot.any()


@BOTH_WAYS
@pytest.mark.parametrize("fault", ["blur", "flash", "dim and noisy"])
def test_a_poor_picture_is_no_cut(fault, causal, actors, stage, off):
    frames, truths = stage(30, (240, 480)), []
    for index, actor in enumerate(actors[10:12]):
        places = 120 + 240 * index + 120j + 30 * np.sin(np.arange(30) / 8)
        truths.append(
            [actor.draw(*each, 62 - 6 * index) for each in zip(frames, places, strict=True)]
        )
    if fault == "blur":
        frames[17] = cv2.blur(frames[17], (15, 1))
    elif fault == "flash":
        frames[np.r_[:17, 19:30]] //= 2
    else:
        noise = np.random.default_rng(0).normal(0, 7, frames.shape)
        frames = (frames * 0.22 + noise).clip(0, 255).astype(np.uint8)
    faces = sorted(everyone(frames, causal=causal), key=lambda face: face.points[0, 0, 0])
    for face, truth in zip(faces, truths, strict=True):
        assert not face.shot.any()
        assert off(face, truth).max() < 15
