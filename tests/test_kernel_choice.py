"""Where Triton cannot run, the plain operations do. The GPU here is a stand-in."""

import contextlib
import sys
from types import SimpleNamespace

import pytest
import torch

from torchtrack import kernels

GPU = torch.device("cuda", 0)


@pytest.fixture
def machine(monkeypatch):
    def set_up(capability, launch):
        monkeypatch.setattr(kernels, "USABLE", {})
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
        probe = launch and SimpleNamespace(launch=launch)
        monkeypatch.setitem(sys.modules, "torchtrack.kernels.probe", probe)

    return set_up


def without_a_compiler(device):
    raise RuntimeError("Failed to find C compiler.\nPlease specify via CC environment variable.")


@pytest.mark.parametrize(
    ("capability", "launch", "cause"),
    [
        ((6, 1), lambda device: 1, "compute capability 7, and this GPU has 6.1"),
        ((9, 0), without_a_compiler, "C compiler"),
        ((9, 0), None, "ModuleNotFoundError"),
    ],
)
def test_an_obstacle_is_named_once(machine, capability, launch, cause):
    machine(capability, launch)
    with pytest.warns(UserWarning, match=cause) as caught:
        assert [kernels.run_on(GPU) for _ in range(3)] == [False] * 3
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_gpu_that_works_is_tried_once(machine):
    launches = []
    machine((7, 0), launches.append)
    assert all(kernels.run_on(GPU) for _ in range(3))
    assert launches == [GPU]
    assert not kernels.run_on(torch.device("cpu"))
