import re
from pathlib import Path

import torch

from torchtrack import ops

PAGE = (Path(__file__).parents[2] / "docs" / "filters.md").read_text()


def test_the_pages_tracker_follows_the_face():
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    truth, path = names["truth"], torch.stack(names["path"])
    assert (truth - truth[0]).norm(dim=-1).mean() > 5
    assert (path - truth).norm(dim=-1).mean() < 0.7


def test_the_page_lists_every_operation():
    assert [name for name in ops.__all__ if f"`{name}`" not in PAGE] == []
