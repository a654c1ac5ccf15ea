import cv2
import numpy as np
import torch

from torchtrack.ops.blobs import dark_pixels, extents, label_blobs, largest_blob, spanning_blobs


def test_dark_pixels_match_opencvs_box_mean(device):
    patch = np.random.default_rng(0).integers(256, size=(30, 44), dtype=np.uint8)
    sums = cv2.boxFilter(patch, cv2.CV_32S, (15, 15), normalize=False)
    expected = ((patch.astype(int) + 5) * 225 < sums)[7:-7, 7:-7]
    found = dark_pixels(torch.from_numpy(patch)[None].to(device), block=15, margin=5)
    assert np.array_equal(found[0].cpu(), expected)


def test_labels_partition_pixels_as_opencv_does(device):
    rng = np.random.default_rng(1)
    masks = rng.random((60, 14, 32)) < np.linspace(0, 1, 60)[:, None, None]
    labels = label_blobs(torch.from_numpy(masks).to(device), sweeps=40)
    largest = largest_blob(labels).cpu().numpy()
    for mask, ours, biggest in zip(masks, labels.cpu().numpy(), largest, strict=True):
        count, theirs, facts, _ = cv2.connectedComponentsWithStats(
            mask.astype(np.uint8), connectivity=4
        )
        pairs = set(zip(ours[mask], theirs[mask], strict=True))
        assert len(pairs) == len(set(ours[mask])) == count - 1
        assert np.array_equal(ours > 0, mask)
        assert biggest.sum() == max(facts[1:, cv2.CC_STAT_AREA], default=0)


def test_only_blobs_that_reach_both_sides_are_kept(device):
    picture = ["##.......", "..#####..", ".##...##.", ".....####"]
    masks = torch.tensor(
        [[[c == "#" for c in row] for row in picture], [[False] * 9] * 4], device=device
    )
    columns = torch.arange(9, device=device).expand(2, 9)
    low, high = extents(spanning_blobs(label_blobs(masks, sweeps=3), columns < 3, columns > 5))
    assert (low[0].tolist(), high[0].tolist()) == ([1, 1], [8, 3])
    assert (low[1] > high[1]).all()
