import cv2
import pytest

from torchtrack.io import machine


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "5000\n"},
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/memory.max": "5000\n",
            "sys/fs/cgroup/job/step/memory.max": "max\n",
        },
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/docker/1\n2:memory:/docker/1\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
        },
    ],
    ids=["container", "slurm", "version 1"],
)
def test_a_control_group_limits_the_memory(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.memory_limit(tmp_path) == 5000


def test_the_share_of_cores_holds_where_opencv_ignores_it(monkeypatch):
    monkeypatch.setattr(machine, "_core_limit", None)
    monkeypatch.setattr(cv2, "setNumThreads", lambda count: None)
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 512)
    assert machine.core_share() == cv2.getNumberOfCPUs()
    machine.limit_cores(3)
    assert machine.core_share() == 3
