import pytest

import torchtrack as tt


@pytest.fixture(scope="session")
def smile(data):
    """The tracks of a real video: neutral, a smile from about frame 15 to 65, and neutral."""
    return tt.PointTracker().track([data / "clips" / "smile-2.mp4"])[0]
