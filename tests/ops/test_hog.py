import cv2
import numpy as np
import pytest
import torch

from torchtrack.ops.hog import EPSILON, hog


def plain_hog(image, box):
    """Equations 1 to 7, a pixel at a time, in float64."""
    image = image.astype(float)
    centre, size = box[:2], box[2:]
    histogram, totals = np.zeros((2, 9, 2)), np.zeros((2, 1, 2))
    for y, x in np.ndindex(image.shape[0] - 2, image.shape[1] - 2):
        offset = np.array([x + 1, y + 1]) - centre
        covered = np.clip(size / 2 + 0.5 - abs(offset), 0, 1).prod()
        window = covered * np.exp(-0.5 * ((offset / (size / 2)) ** 2).sum())
        px, py = image[y + 1, x + 2] - image[y + 1, x], image[y + 2, x + 1] - image[y, x + 1]
        turns = np.angle(np.exp(1j * (np.arctan2(py, px) - (np.arange(9) - 4) * 2 * np.pi / 9)))
        votes = np.hypot(px, py) * np.maximum(1 - abs(turns) / (2 * np.pi / 9), 0)
        for row, column in np.ndindex(2, 2):
            cell = (np.array([column, row]) - 0.5) * size / 2
            weight = window * np.maximum(1 - abs(offset - cell) / (size / 2), 0).prod()
            histogram[row, :, column] += weight * votes
            totals[row, 0, column] += weight
    vector = (histogram / totals).ravel()
    return vector / np.sqrt(vector @ vector + EPSILON**2)


def scene(seed, count=4):
    random = np.random.default_rng(seed)
    image = cv2.GaussianBlur(random.random((26, 34)), None, 2)
    image = cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return image, random.uniform([10, 8, 6, 6], [24, 18, 28, 20], (count, 4))


@pytest.mark.parametrize("seed", range(3))
def test_it_matches_the_equations(seed, device):
    image, boxes = scene(seed)
    found = hog(torch.tensor(image, device=device), torch.tensor(boxes.T).float().to(device))
    np.testing.assert_allclose(found.cpu(), [plain_hog(image, box) for box in boxes], atol=0.01)


def test_a_descriptor_does_not_depend_on_its_batch():
    images, boxes = map(np.array, zip(*(scene(seed, 37) for seed in range(9)), strict=True))
    # Diagonal stripes give the largest sums that there can be.
    images[0] = np.add.outer(np.arange(26), np.arange(34)) // 2 % 2 * 255
    images, boxes = torch.tensor(images), torch.tensor(boxes).float().mT
    together = hog(images, boxes)
    for image, its_boxes, expected in zip(images, boxes, together, strict=True):
        assert torch.equal(hog(image, its_boxes), expected)
        assert torch.equal(hog(image, its_boxes[:, 5:6]), expected[5:6])


def test_a_flat_patch_and_a_box_outside_give_zeros():
    flat = torch.full((20, 20), 77, dtype=torch.uint8)
    assert not hog(flat, torch.tensor([[9.0], [9], [8], [8]])).any()
    assert not hog(torch.tensor(scene(0)[0]), torch.tensor([[-90.0], [9], [8], [8]])).any()


def test_contrast_hardly_matters():
    image, boxes = scene(1)
    image, boxes = torch.tensor(image), torch.tensor(boxes.T).float()
    torch.testing.assert_close(hog(image // 3 + 50, boxes), hog(image, boxes), atol=0.04, rtol=0)
