import subprocess
import sys

import numpy as np
import pytest

from torchtrack import InputError, Tracks
from torchtrack.landmarks import INDEX, MIRROR
from torchtrack.measures import ACTION_UNITS, AU_PRESENT, LiveMeasurer, Movements, measure
from torchtrack.measures.movements import COLUMNS
from torchtrack.tracks import NeutralFace


def from_first(tracks):
    return measure(tracks, {0: NeutralFace(tracks, np.array([0]))})


def present(movements):
    return {
        unit for unit, values in movements.action_units.items() if values[-1] >= AU_PRESENT[unit]
    }


def lids(bare, shares, **fields):
    """Tracks whose lids are closed by these shares."""
    return bare([{43: 0.85 * share} for share in shares], **fields)


def test_measures_are_in_percent_of_the_eye_distance(bare):
    points = bare([{}, {}]).points.numpy()
    for name, move in (("mouth_right", (4, 0)), ("mouth_left", (-4, 0)), ("lip_bottom", (0, 5))):
        points[1, INDEX[name]] += 1.7 * np.array(move)
    measures = from_first(Tracks(3 * points)).measures
    np.testing.assert_allclose([each[1] for each in measures.values()], [0, 0, 8, 5], atol=0.2)


def test_a_turned_frown_is_the_same_frown(bare):
    movements = from_first(bare([{}, {4: 1}, {4: 1}], [(0, 0, 0), (0, 0, 0), (30, -15, 20)]))
    for values in (*movements.measures.values(), movements.intensity, movements.asymmetry):
        assert values[2] == pytest.approx(values[1], abs=1)
    assert movements.measures["brow_height"][2] < -1
    assert {"AU04"} <= present(movements) <= {"AU04", "AU09"}


@pytest.mark.parametrize(
    ("actions", "expected", "allowed"),
    [
        ({1: 1}, "AU01", ""),
        ({1: 1, 2: 1, 5: 1}, "AU01 AU02 AU05", ""),
        ({12: 1}, "AU12", "AU06 AU25"),
        ({15: 1}, "AU15", "AU17 AU20"),
        ({20: 1}, "AU20", "AU25"),
        ({26: 0.8}, "AU25 AU26", ""),
        ({43: 0.85}, "AU45", ""),
        ({9: 1, 17: 0.8}, "AU09", "AU04 AU07 AU10 AU17"),
    ],
)
def test_each_movement_gives_its_units_and_no_others(bare, actions, expected, allowed):
    movements = from_first(bare([{}, actions]))
    assert set(expected.split()) <= present(movements) <= {*expected.split(), *allowed.split()}
    assert max(values[0] for values in movements.action_units.values()) < 0.15


@pytest.mark.parametrize("unit", [1, 2, 12, 26])
def test_a_unit_rises_with_its_movement(bare, unit):
    values = from_first(bare([{unit: share} for share in np.linspace(0, 0.8, 9)])).action_units
    assert (np.diff(values[f"AU{unit:02}"]) > 0).all()


def test_any_points_give_units_from_0_to_5():
    points = np.random.default_rng(0).normal(0, 100, (300, 18, 2))
    movements = from_first(Tracks(points))
    assert np.isfinite(movements.table).all()
    units = np.array(list(movements.action_units.values()))
    assert units.min() >= 0
    assert units.max() == 5


def test_noisy_still_points_show_no_unit_and_no_blink(meshed):
    tracks, _ = meshed(np.zeros((300, 3)))
    tracks.points.numpy()[:] += np.random.default_rng(0).normal(0, 0.4, (300, 18, 2))
    movements = measure(tracks, {0: NeutralFace(tracks, np.arange(5))})
    assert np.max(list(movements.action_units.values())) < 0.5
    assert movements.blinks == 0


def test_asymmetry_sees_one_side_move_and_the_units_do_not_mind_which(bare):
    points = bare([{}, {12: 1}, {12: 1}]).points.numpy()
    points[2, INDEX["mouth_left"]] = points[0, INDEX["mouth_left"]]
    movements, mirrored = (
        from_first(Tracks(each)) for each in (points, points[:, MIRROR] * (-1, 1))
    )
    assert movements.asymmetry[1] < 0.2
    assert movements.asymmetry[2] > 2
    np.testing.assert_allclose(
        movements.action_units["AU12"], mirrored.action_units["AU12"], atol=0.1
    )


def test_each_shot_has_its_own_neutral_face_or_else_the_typical_one(bare):
    tracks = bare([{}, {12: 1}] * 3, shot=[0, 0, 1, 1, 2, 2])
    baseline = bare([{26: 1}, {12: 1}, {12: 1}])
    neutrals = {0: NeutralFace(tracks, np.array([0])), 2: NeutralFace(baseline, np.arange(3))}
    width = measure(tracks, neutrals).measures["mouth_width"]
    np.testing.assert_allclose(width[[0, 5]], 0, atol=0.2)
    np.testing.assert_allclose(np.diff(width)[::2], width[1], rtol=0.05)
    assert abs(width[2]) < 5 < width[1]
    assert measure(tracks, {}).action_units["AU12"].round().clip(max=1).tolist() == [0, 1] * 3


@pytest.mark.parametrize("frames", [[1], [2], [-1], [], [0.5]])
def test_a_neutral_face_needs_a_frame_with_a_face(bare, frames):
    tracks = bare([{}, {}], success=[True, False])
    with pytest.raises(InputError, match="neutral frames"):
        measure(tracks, {0: NeutralFace(tracks, np.array(frames))})


def test_a_hidden_part_is_empty_and_misleads_no_other(bare):
    tracks = bare(
        [{}, {1: 1, 2: 1}, {1: 1, 2: 1, 20: 1}, {12: 1}],
        mouth_visible=[1, 0, 0, 1],
        eyes_visible=[1, 1, 1, 0],
    )
    table = from_first(tracks).table
    upper = ["brow_height", "eye_opening", *ACTION_UNITS[:7], "AU45", "blink"]
    lower = ["mouth_width", "mouth_opening", *ACTION_UNITS[7:-1]]
    for row, known in ((1, upper), (3, lower)):
        assert set(np.array(COLUMNS)[np.isfinite(table[row])]) == {*known, "yaw", "pitch", "roll"}
    np.testing.assert_allclose(*table[1:3, np.isin(COLUMNS, upper)], atol=0.25)


@pytest.mark.parametrize("fps", [12, 30, 120])
def test_blinks_are_found_at_any_frame_rate(bare, fps):
    time = np.arange(5 * fps) / fps
    shares = sum(np.interp(time - at, (-0.1, 0, 0.05, 0.2), (0, 1, 1, 0)) for at in (1, 1.5, 4))
    movements = from_first(lids(bare, shares, fps=fps))
    assert movements.blinks == 3
    assert (movements.blink[shares > 0.6] == 1).all()
    assert (movements.blink[shares == 0] == 0).all()
    assert movements[2 * fps :].blinks == 1


def test_slow_closing_a_squint_a_wink_and_a_cut_are_no_blinks(bare):
    slow = np.interp(range(150), (20, 50, 100, 130), (0, 1, 1, 0))
    squint = np.repeat([0, 0.45, 0], 40)
    wink = lids(bare, np.repeat([0, 1, 0], (30, 6, 30)))
    wink.points[:, INDEX["lid_upper_left"]] = wink.points[0, INDEX["lid_upper_left"]].clone()
    cut = lids(bare, np.repeat([0, 1, 0], 5), shot=np.arange(15) // 5)
    assert [
        from_first(each).blinks for each in (lids(bare, slow), lids(bare, squint), wink, cut)
    ] == [0] * 4


def test_lids_that_snap_down_and_later_up_blink_twice(bare):
    blink = from_first(lids(bare, np.repeat([0, 0.9, 0], (30, 60, 30)))).blink
    assert np.flatnonzero(blink).tolist() == [30, 31, 32, 33, 86, 87, 88, 89]


def test_a_long_clip_is_measured_as_its_pieces_are(meshed):
    tracks, _ = meshed(np.sin(np.arange(2000)[:, None] / (30, 40, 50)) * 20)
    neutrals = {0: NeutralFace(tracks, np.array([0]))}
    whole, piece = measure(tracks, neutrals), measure(tracks[700:901], neutrals)
    np.testing.assert_allclose(whole[720:880].table, piece[20:180].table, atol=1e-4)
    assert len(whole[5]) == 1
    assert Movements.empty(3).blinks == len(measure(tracks[:0], {})) == 0


def test_live_measures_agree_with_a_whole_clips(meshed):
    tracks, _ = meshed(np.sin(np.arange(60)[:, None] / (9, 12, 15)) * 15)
    tracks.points[23:27, 8:10] = tracks.points[23:27, 6:8]
    frames = [tracks[at] for at in range(60)]
    # The neutral frame is no anchor, so alone it would be read as bare points.
    live, neutral = LiveMeasurer(), NeutralFace(frames[3], np.array([0]))
    rows = [
        live.update(frame, neutral if at >= 3 else None).table for at, frame in enumerate(frames)
    ]
    expected = measure(tracks, {0: NeutralFace(tracks, np.array([3]))})
    gaps = np.abs(np.concatenate(rows) - expected.table)[3:]
    is_angle = np.isin(COLUMNS, ("yaw", "pitch", "roll"))
    assert gaps[:, ~is_angle].mean(0).max() < 0.15
    assert gaps[:, is_angle].mean() < 1
    assert np.flatnonzero(np.concatenate(rows)[:, COLUMNS.index("blink")]).tolist() == [
        23,
        24,
        25,
        26,
    ]


def test_measuring_imports_neither_scikit_learn_nor_scipy():
    code = (
        "import sys, numpy, torchtrack.measures as m, torchtrack as tt;"
        "m.measure(tt.Tracks(numpy.random.rand(3, 18, 2)), {});"
        "sys.exit('sklearn' in sys.modules or 'scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
