"""`--format openface`, against OpenFace's documented names and conventions."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import torchtrack as tt
from tests.analysis.commands import run
from torchtrack.analysis.openface import openface_angles
from torchtrack.landmarks import from_scheme
from torchtrack.measures import rotation_matrices

UNITS = [f"AU{unit:02}" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 23, 25, 26, 45)]
X, Y = ([f"{axis}_{number}" for number in range(68)] for axis in "xy")


def test_the_table_has_openfaces_columns_and_our_values(here):
    assert run("pair.mp4", "--face", "all") == 0
    ours = [pd.read_csv(f"out/pair.face{face}.csv") for face in (0, 1)]
    assert run("pair.mp4", "--face", "all", "--format", "openface") == 0
    for face, result in enumerate(tt.analyze("pair.mp4", face="all")):
        table, own = pd.read_csv(f"out/pair.face{face}.csv"), ours[face]
        start = "frame face_id timestamp confidence success pose_Rx pose_Ry pose_Rz"
        intensities, presences = ([f"{unit}_{kind}" for unit in UNITS] for kind in "rc")
        assert list(table) == [*start.split(), *X, *Y, *intensities, *presences]
        assert table["frame"].tolist() == list(range(1, 21))
        assert set(table["face_id"]) == {face}
        assert table.loc[table["success"] == 0, "pose_Rx":].isna().all(axis=None)
        np.testing.assert_allclose(table[intensities], own[UNITS])
        points = from_scheme(np.stack([table[X], table[Y]], 2), "ibug")
        np.testing.assert_allclose(points, result.tracks.points, atol=0.5)
        np.testing.assert_allclose(np.degrees(table["pose_Ry"]), -own["yaw"], atol=1)
        in_python = result.to_dataframe("openface")
        pd.testing.assert_frame_equal(table, in_python, check_dtype=False, atol=0.01)
        assert table["AU12_c"].iloc[[10 * face, -1]].tolist() == [0, 1 - face]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [([30, 0, 0], [0, -30, 0]), ([0, 30, 0], [-30, 0, 0]), ([0, 0, 30], [0, 0, 30])],
    ids=["toward the image's right", "up", "clockwise"],
)
def test_the_signs_are_openfaces(ours, theirs):
    np.testing.assert_allclose(openface_angles(np.array([ours])), np.radians([theirs]), atol=1e-9)


def test_the_angles_compose_as_rx_ry_rz():
    degrees = np.random.default_rng(0).uniform([-80, -60, -180], [80, 60, 180], (200, 3))
    composed = Rotation.from_euler("XYZ", openface_angles(degrees)).as_matrix()
    np.testing.assert_allclose(composed, rotation_matrices(degrees), atol=1e-9)
