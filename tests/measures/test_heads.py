import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from torchtrack import InputError, Tracks
from torchtrack.landmarks import MIRROR, from_scheme, widen
from torchtrack.measures import frontal_points, head_pose, points68, rotation_matrices
from torchtrack.measures.rotations import rotation_angles
from torchtrack.measures.typical import mesh_to_68

TIME = np.arange(91)[:, None] / 30
# Quick enough that halfway between two anchors is far from the mean of both.
SWAY = np.sin(TIME * (5, 4, 3)) * (30, 15, 20)


@pytest.mark.filterwarnings("error")
def test_rotations_are_scipys_and_invert():
    angles = np.random.default_rng(0).uniform(-1, 1, (50, 3)) * (179, 89, 179)
    expected = Rotation.from_euler("YXZ", angles * (-1, -1, 1), degrees=True).as_matrix()
    np.testing.assert_allclose(rotation_matrices(angles), expected, atol=1e-12)
    np.testing.assert_allclose(rotation_angles(expected), angles, atol=1e-9)
    assert np.isnan(rotation_matrices([np.nan] * 3)).all()


@pytest.mark.parametrize("roll", [0, 90, 180])
def test_yaw_is_to_the_images_right_and_pitch_is_up_however_the_head_is_rolled(meshed, roll):
    tracks, [mesh] = meshed([(20, 15, roll)])
    nose = (
        mesh[4]
        - mesh[[234, 454]].mean(0)
        - (meshed([(0, 0, roll)])[1][0][[4, 234, 454]].T @ (1, -0.5, -0.5))
    )
    assert nose[0] > 0 > nose[1]
    np.testing.assert_allclose((head_pose(tracks)[0] - (20, 15, roll) + 180) % 360, 180, atol=0.01)


def test_the_pose_follows_the_points_between_anchors(meshed):
    tracks, _ = meshed(SWAY, every=15)
    anchors = tracks.meshes.frames.numpy()
    straight = np.column_stack([np.interp(range(91), anchors, each[anchors]) for each in SWAY.T])
    assert np.abs(straight - SWAY).max(0).min() > 4.5
    assert (np.abs(head_pose(tracks) - SWAY).max(0) < (3, 4, 2)).all()


def test_bare_points_give_a_pose_that_expressions_leave_alone(bare):
    pose = head_pose(bare([{}], SWAY))
    assert (np.abs(pose - pose[0] - SWAY).mean(0) < 2).all()
    faces = bare([{}, {12: 1, 6: 1}, {1: 1, 2: 1, 26: 1}, {9: 1, 4: 1}], shot=range(4))
    assert np.ptp(head_pose(faces), axis=0).max() < 4


def test_the_pose_is_steadier_than_the_points_and_keeps_a_jump(meshed):
    angles = np.repeat([(0, 0, 179.9), (25, 0, 179.9)], 45, 0)
    tracks, _ = meshed(angles, every=1)
    tracks.meshes = None
    tracks.points.numpy()[:] += np.random.default_rng(0).normal(0, 0.5, (90, 18, 2))
    steady, alone = head_pose(tracks), head_pose(Tracks(tracks.points, shot=range(90)))
    assert np.diff(steady[:45, 0]).std() < np.diff(alone[:45, 0]).std() / 3
    assert steady[45, 0] - steady[44, 0] > 22
    assert (np.abs(steady[:, 2]) > 178).all()


def test_points_of_another_convention_turn_no_head(meshed):
    tracks, _ = meshed(np.zeros((30, 3)))
    tracks.points[:, :2, 1] += 6
    assert np.abs(head_pose(tracks)).max() < 0.5


def test_no_anchor_reaches_into_another_shot(meshed):
    tracks, _ = meshed(np.repeat([(-30, 0, 0), (30, 10, 0)], 15, 0), 20, shot=np.arange(30) // 15)
    apart = [
        function(tracks[rows]) for function in (head_pose,) for rows in (slice(15), slice(15, 30))
    ]
    np.testing.assert_allclose(head_pose(tracks), np.concatenate(apart), atol=1e-4)
    np.testing.assert_allclose(head_pose(tracks)[[14, 15], 0], (-30, 30), atol=0.01)


def test_frontal_points_lose_the_turn(bare):
    frontal = frontal_points(bare([{12: 1}], [(0, 0, 0), (30, 10, 40)], shot=range(2)))
    assert np.abs(frontal[1] - frontal[0]).mean() < 2
    np.testing.assert_allclose(frontal[0, 4:6], [(-50, 0), (50, 0)], atol=0.01)


def test_the_68_points_are_the_meshs_and_pass_through_the_18(meshed):
    tracks, meshes = meshed(SWAY)
    errors = np.linalg.norm(points68(tracks) - mesh_to_68(meshes)[..., :2], axis=2)
    assert errors[tracks.meshes.frames].max() < 0.01
    assert errors.mean() < 0.5
    tracks.points.numpy()[:] += np.random.default_rng(0).normal(0, 2, (91, 18, 2))
    for each in (tracks, Tracks(tracks.points)):
        np.testing.assert_allclose(from_scheme(points68(each), "ibug"), tracks.points, atol=0.01)


def test_the_chin_and_the_inner_lip_follow_a_dropping_jaw(bare):
    shut, dropped = points68(bare([{}, {26: 0.5}], shot=range(2)))
    lip = dropped[57, 1] - shut[57, 1]
    assert 0.6 * lip < dropped[8, 1] - shut[8, 1] < lip
    assert dropped[66, 1] - shut[66, 1] == pytest.approx(lip, rel=0.15)


def test_wide_pixels_change_no_angle_and_keep_their_coordinates(meshed):
    square, _ = meshed(SWAY)
    stored = widen(square.points.numpy(), 0.5)
    wide = Tracks(stored, meshes=square.meshes, pixel_aspect=np.full(91, 2))
    np.testing.assert_allclose(head_pose(wide), head_pose(square), atol=0.01)
    np.testing.assert_allclose(points68(wide), widen(points68(square), 0.5), atol=0.01)


def test_a_mirror_turns_yaw_and_roll_around(bare):
    tracks = bare([{12: 0.5}], SWAY)
    mirrored = Tracks(tracks.points.numpy()[:, MIRROR] * (-1, 1))
    np.testing.assert_allclose(head_pose(mirrored), head_pose(tracks) * (-1, 1, -1), atol=1)


@pytest.mark.parametrize("function", [head_pose, frontal_points, points68])
def test_frames_without_a_face_are_nan(bare, function):
    points = bare([{}] * 4).points.numpy()
    points[1], points[2] = np.nan, 0
    assert np.isnan(function(Tracks(points))).reshape(4, -1).mean(1).tolist() == [0, 1, 1, 0]
    assert len(function(Tracks(points[:0]))) == 0
    with pytest.raises(InputError, match="18 points; got 5"):
        function(Tracks(points[:, :5]))
    with pytest.raises(InputError, match="expected Tracks"):
        function(points)
