import base64

import cv2
import numpy as np
import pytest
import torch

from torchtrack.synthetic import make_clip
from torchtrack.tracks import ClipInfo, PartTracks, Tracks
from torchtrack.viz.marks import draw_marks, marks_of
from torchtrack.viz.spool import FaceSpool
from torchtrack.viz.stills import make_stills
from torchtrack.viz.timeline import Timeline


@pytest.fixture(scope="module")
def clip():
    return make_clip("surprise", frames=6, size=(240, 320), grey=True)


def decode(still):
    return cv2.imdecode(np.frombuffer(base64.b64decode(still.jpeg), np.uint8), 1).astype(float)


def test_spooled_stills_match_those_from_the_source(clip):
    tracks, frames, spool = Tracks(clip.points), {"neutral": 0, "peak": 5}, FaceSpool()
    spool.add(0, list(clip.frames[:4]), None)
    spool.add(4, list(clip.frames[4:]), clip.points[0])
    spooled = make_stills("never opened", tracks, frames, spool=spool)
    for one, other in zip(spooled, make_stills(clip.frames, tracks, frames), strict=True):
        assert np.abs(decode(one) - decode(other)).mean() < 6
    assert spool.get(5, clip.points[5] + 60) is None
    assert spool.get(2, clip.points[2]) is None
    spool.close()


def test_boxes_are_drawn_at_their_corners():
    boxes = torch.full((1, 7, 4), torch.nan)
    boxes[0, 2] = torch.tensor([10, 20, 30, 15])
    one = torch.ones(1)
    image = np.zeros((60, 60, 3), np.uint8)
    draw_marks(image, marks_of(PartTracks(boxes, one, one, one, one, 0, ClipInfo()), 0))
    rows, columns = np.nonzero(image[..., 0] > 128)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (10, 20, 40, 35)


def test_a_long_timeline_keeps_a_brief_peak_and_a_brief_loss():
    points, fear = np.ones((9000, 18, 2)), np.zeros(9000)
    points[777], fear[4321] = np.nan, 0.9
    timeline = Timeline.of(Tracks(points), curves={"fear": fear})
    assert len(timeline.times) == 220
    assert timeline.times[timeline.curves["fear"].index(0.9)] == pytest.approx(4321 / 30, abs=1.4)
    assert timeline.times[timeline.confidence.index(0)] == pytest.approx(777 / 30, abs=1.4)
