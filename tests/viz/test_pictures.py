import base64

import cv2
import numpy as np
import pandas as pd
import pytest
import torch

from torchtrack.io.picture import Picture
from torchtrack.landmarks import widen
from torchtrack.synthetic import make_clip
from torchtrack.tracks import ClipInfo, PartTracks, Tracks
from torchtrack.viz.chart import Chart
from torchtrack.viz.marks import Layer, draw_marks, marks_of
from torchtrack.viz.spool import FaceSpool
from torchtrack.viz.stills import KeyFrame, make_stills


@pytest.fixture(scope="module")
def clip():
    return make_clip("surprise", frames=6, size=(240, 320), grey=True)


def stills(source, tracks, **options):
    made = make_stills(source, [KeyFrame("a", tracks, 0), KeyFrame("b", tracks, 5)], **options)
    files = [np.frombuffer(base64.b64decode(each.jpeg), np.uint8) for each in made]
    return np.array([cv2.imdecode(file, 1) for file in files], float)


def test_spooled_stills_match_those_from_the_source(clip):
    tracks, spool = Tracks(clip.points), FaceSpool()
    faces = [[] if frame == 2 else [clip.points[frame]] for frame in range(6)]
    spool.add(0, list(map(Picture, clip.frames)), faces)
    spooled = stills("never opened", tracks, spool=spool)
    assert np.abs(spooled - stills(clip.frames, tracks)).mean() < 6
    assert spool.get(5, clip.points[5] + 60) is None
    assert spool.get(2, clip.points[2]) is None


def test_stills_show_the_true_shape_of_wide_pixels(clip):
    narrow = np.array([cv2.resize(frame, (160, 240)) for frame in clip.frames])
    tracks = Tracks(widen(clip.points, 0.5), pixel_aspect=np.full(6, 2))
    assert np.abs(stills(narrow, tracks) - stills(clip.frames, Tracks(clip.points))).mean() < 8


def test_boxes_are_drawn_at_their_corners():
    boxes = torch.full((1, 7, 4), torch.nan)
    boxes[0, 0] = torch.tensor([10, 20, 30, 15])
    one = torch.ones(1)
    image = np.zeros((60, 60, 3), np.uint8)
    draw_marks(
        [Layer(image)], marks_of(PartTracks(boxes, one, one, one, one, one, 0, ClipInfo()), 0)
    )
    rows, columns = np.nonzero(image[..., 0] > 128)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (10, 20, 40, 35)


def test_a_long_chart_keeps_each_steps_mean_and_extremes():
    random = np.random.default_rng(0)
    values = np.where(random.random(8000) < 0.2, np.nan, random.normal(size=8000))
    values[100:300] = np.nan
    chart = Chart.of(np.arange(8000) / 25, {"pose": {"yaw": values}})
    expected = pd.Series(values).groupby(np.arange(8000) // 50).agg(["mean", "min", "max"])
    np.testing.assert_allclose(np.vstack([chart.mean, *chart.spread]).T, expected, atol=1e-5)
    np.testing.assert_allclose(chart.edges, np.arange(161) * 2)
