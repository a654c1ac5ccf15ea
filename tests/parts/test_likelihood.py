import pytest
import torch
import torch.nn.functional as F

from torchtrack.ops.hog import hog
from torchtrack.parts.alterations import Face
from torchtrack.parts.boxes import EYE_LEFT, EYE_RIGHT, LIPS, BoxRule, overlap
from torchtrack.parts.classifiers import Likelihood, load_classifiers
from torchtrack.parts.features import Viewer

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def face(clip):
    image, points = Face.of(clip.frames[0], clip.points[0])
    return torch.from_numpy(image)[None], BoxRule()(torch.from_numpy(points)[None])


def test_a_view_gives_the_hog_of_the_halved_crop_and_mirrors_the_right(face):
    crop, boxes = face
    parts = [LIPS, EYE_LEFT, EYE_RIGHT]
    boxes = boxes[:, parts]
    found = Viewer(parts)(crop, boxes[..., :2] + 3).describe(boxes[..., None])[0, :, 0]
    halved = F.avg_pool2d(crop.float(), 2).round()[0]
    small = (boxes[0] - torch.tensor([0.5, 0.5, 0, 0])) / 2
    small[2, 0] = len(halved) - 1 - small[2, 0]
    expected = hog(torch.stack([halved, halved, halved.flip(1)]), small[..., None])[:, 0]
    torch.testing.assert_close(found, expected, atol=0.005, rtol=0)


def test_each_svm_peaks_on_its_part(face):
    crop, true = face
    noise = torch.randn(1, 7, 4, 3000, generator=torch.Generator().manual_seed(0))
    boxes = true[..., None] + noise * torch.tensor([[5], [5], [3], [2]])
    likelihood = Likelihood(load_classifiers(None).svms, range(7), CPU)
    view = Viewer(range(7))(crop, true[..., :2])
    logs = likelihood(view, boxes)
    assert torch.equal(logs[..., 2000:2100], likelihood(view, boxes[..., 2000:2100]))
    ious = overlap(boxes.mT, true[:, :, None])[1]
    gains = (ious * logs.softmax(-1)).sum(-1) - ious.mean(-1)
    assert gains.min() > 0
    assert gains.mean() > 0.08
