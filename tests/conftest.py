import os
from pathlib import Path

import pytest
import torch


@pytest.fixture(scope="session")
def data():
    """The folder of real faces, which is not part of the project."""
    folder = os.environ.get("TORCHTRACK_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real faces: set TORCHTRACK_DATA (see docs/development.md)")
    return Path(folder).resolve()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device(request.param)
