import pandas as pd
import pytest

from torchtrack.cli import main


def test_the_demo_smiles_and_says_that_it_is_synthetic(tmp_path, capsys):
    with pytest.raises(SystemExit) as exit:
        main(["demo", "-o", str(tmp_path)])
    assert exit.value.code == 0
    assert "synthetic" in capsys.readouterr().out
    assert "<h1>torchtrack run: synthetic" in (tmp_path / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "summary.csv")["emotion"].tolist() == ["happiness"]
    assert {"demo.png", "synthetic-smile.overlay.mp4"} <= {path.name for path in tmp_path.iterdir()}
