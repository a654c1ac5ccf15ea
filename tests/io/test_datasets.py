import pytest

from torchtrack.errors import InputError
from torchtrack.io.datasets import load_dataset


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def write_ck(root, images="cohn-kanade-images", labels="Emotion"):
    for subject, take, code in [("S005", 1, 3), ("S005", 2, None), ("S010", 1, 2), ("S010", 4, 7)]:
        stem = f"{subject}/{take:03}/{subject}_{take:03}_"
        write(root, {f"{images}/{stem}{frame:08}.png": "" for frame in (1, 2)})
        write(root, {f"{images}/{subject}/.DS_Store": ""})
        if code:
            write(root, {f"{labels}/{stem}00000002_emotion.txt": f"   {code}.0000000e+00\n"})


@pytest.mark.parametrize(
    "folders", [(), ("extended-cohn-kanade-images/cohn-kanade-images", "Emotion_labels/Emotion")]
)
def test_ck_as_distributed(tmp_path, folders):
    write_ck(tmp_path, *folders)
    dataset = load_dataset(tmp_path)
    assert dataset.kind == "ck+"
    assert [(clip.name, clip.label, clip.subject, clip.points) for clip in dataset.clips] == [
        ("S005/001", "disgust", "S005", None),
        ("S010/004", "surprise", "S010", None),
    ]
    assert "1 of 4 clips" in dataset.notes[0]
    assert "contempt" in dataset.notes[1]
    asked = load_dataset(tmp_path, classes=["Contempt", "surprised"])
    assert asked.classes == ["contempt", "surprise"]


def test_ck_landmarks_are_the_first_frames(tmp_path):
    write_ck(tmp_path)
    names = [f"Landmarks/S005/001/S005_001_0000000{frame}_landmarks.txt" for frame in (1, 2)]
    write(tmp_path, dict.fromkeys(names, ""))
    assert [clip.points for clip in load_dataset(tmp_path).clips] == [tmp_path / names[0], None]


def test_a_folder_per_class(tmp_path):
    write(tmp_path, dict.fromkeys(["Happy/a.mp4", "happiness/b/1.png", "Pain/a.avi"], ""))
    clips = load_dataset(tmp_path).clips
    assert [(clip.name, clip.label, clip.subject) for clip in clips] == [
        ("happiness/b", "happiness", None),
        ("Happy/a", "happiness", None),
        ("Pain/a", "pain", None),
    ]
    with pytest.raises(InputError, match="has no class 'fear'; it has happiness, pain"):
        load_dataset(tmp_path, classes=["fear"])


def test_ck_names_in_class_folders_give_subjects(tmp_path):
    write(tmp_path, dict.fromkeys(["a/S005_001.mp4", "b/S010/004/1.png"], ""))
    assert [clip.subject for clip in load_dataset(tmp_path).clips] == ["S005", "S010"]


def test_a_manifests_subjects_get_one_spelling(tmp_path):
    write(tmp_path, {"m.csv": "path,label,subject\na.mp4,sad,S1\nb.mp4,NA,\nc.mp4,joy,s1\n"})
    assert [clip.subject for clip in load_dataset(tmp_path / "m.csv").clips] == ["S1", "S1"]


@pytest.mark.parametrize(
    ("files", "name", "cause"),
    [
        ({"m.csv": "path,label,subject\na.mp4,x,S1\nb.mp4,y,\n"}, "m.csv", "b.mp4 has no subject"),
        ({"m.csv": "path,emotion\na.mp4,x\n"}, "m.csv", "column named 'label'"),
        ({"happy/1.png": "", "happy/2.png": ""}, "", "must hold videos or frame folders"),
        ({"cohn-kanade-images/S1/1/1.png": ""}, "", "not its Emotion folder"),
        ({"a.mp4": ""}, "", "neither a CK"),
        ({}, "gone", "no such file"),
    ],
)
def test_wrong_data_sets_are_refused_by_cause(tmp_path, files, name, cause):
    write(tmp_path, files)
    with pytest.raises(InputError, match=cause):
        load_dataset(tmp_path / name)
