import pytest
import torch
import torch.nn.functional as F

from torchtrack.face import layers
from torchtrack.face.inference import Networks, networks


def maps(*shape, seed=0):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    return values.contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize(
    ("inputs", "outputs", "side", "size", "stride", "border", "groups"),
    [
        (3, 16, 12, 3, 2, 1, 1),
        (16, 16, 12, 3, 2, 1, 16),
        (16, 16, 12, 5, 2, 3, 16),
        (32, 32, 3, 3, 1, 2, 32),
        (32, 32, 2, 3, 2, 1, 32),
        (16, 8, 6, 1, 1, 0, 1),
        (16, 32, 6, 1, 1, 0, 1),
        (48, 96, 4, 1, 1, 0, 3),
        (48, 30, 2, 2, 1, 0, 3),
    ],
)
def test_every_form_of_convolution_matches_float64_in_any_batch(
    inputs, outputs, side, size, stride, border, groups, residual
):
    x, weight = maps(5, inputs, side, side), maps(outputs, inputs // groups, size, size, seed=1)
    bias = torch.linspace(-1, 1, outputs)
    padded = F.pad(x.double(), (border // 2, border - border // 2) * 2)
    expected = F.conv2d(padded, weight.double(), bias.double(), stride, groups=groups).float()
    onto = [maps(*expected.shape, seed=2)] * residual
    layer = layers.Convolution(weight, bias, stride=stride, border=border, groups=groups, relu=True)
    got = layer(x, *(each.clone() for each in onto))
    torch.testing.assert_close(got, sum(onto, expected).relu(), atol=2e-5, rtol=1e-5)
    assert torch.equal(got[3:4], layer(x[3:4], *(each[3:4] for each in onto)))


def test_pooling_matches_torchs():
    assert torch.equal(layers.max_pool(maps(2, 5, 6, 6)), F.max_pool2d(maps(2, 5, 6, 6), 2))


@pytest.mark.parametrize("name", Networks._fields)
def test_the_gpus_convolutions_give_the_cpus_result(name, monkeypatch):
    def job():
        return getattr(networks.__wrapped__(torch.device("cpu")), name)

    images = maps(2, 3, job().size, job().size).mul(50).add(128).permute(0, 2, 3, 1).byte()
    expected = job().forward(images)
    monkeypatch.setattr(layers.Convolution, "_choose", lambda self, _: self._plain)
    torch.testing.assert_close(job().forward(images), expected, atol=2e-3, rtol=1e-4)
