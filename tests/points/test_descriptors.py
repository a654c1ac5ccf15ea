import numpy as np
import torch

from torchtrack import PointTracker
from torchtrack.face.crop import cut
from torchtrack.ops.hog import hog
from torchtrack.ops.poses import invert, level_pose, transform
from torchtrack.synthetic import make_clip


def test_descriptors_are_the_hog_around_the_points_and_leave_them_alone(device):
    clip = make_clip("happiness", frames=12, size=(240, 320), grey=True)
    plain, described = (
        PointTracker(descriptors=wanted, reanchor=False, device=device).track(
            [clip.frames], [clip.points[0]]
        )[0]
        for wanted in (False, True)
    )
    assert torch.equal(plain.points, described.points)
    for frame in (0, 11):
        points = described.points[frame, None]
        pose = level_pose(points, 160, 60)
        crop = torch.from_numpy(cut(clip.frames[frame], pose[0].numpy(), 160))
        boxes = torch.cat([transform(invert(pose), points)[0].T, torch.full((2, 18), 26)])
        assert (hog(crop, boxes) * described.descriptors[frame]).sum(-1).min() > 0.97


def test_descriptors_go_and_come_back_with_the_face():
    clip = make_clip("neutral", frames=40, size=(240, 320), grey=True)
    frames = clip.frames.copy()
    frames[:2] = frames[10:20] = 128
    tracker = PointTracker(descriptors=True, device="cpu")
    tracks, _ = tracker.track([frames, clip.frames])
    assert tracks.success[2:10].all()
    assert tracks.success[30:].all()
    assert not tracks.success[10:20].any()
    assert torch.equal(tracks.descriptors.isfinite().flatten(1).all(1), tracks.success)
    assert (tracks.descriptors[2] * tracks.descriptors[-1]).sum(-1).min() > 0.9
    np.testing.assert_array_equal(tracker.track([frames])[0].descriptors, tracks.descriptors)
