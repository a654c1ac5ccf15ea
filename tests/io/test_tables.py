import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from torchtrack.io.tables import parse_number, read_text, write_columns, write_rows


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("12,5", 12.5),
        ("2.1779878e+02", 217.79878),
        ("1,238.5", 1238.5),
        ("1.238,5", 1238.5),
        ("1\N{NO-BREAK SPACE}238,5", 1238.5),
        ("\N{MINUS SIGN}3", -3),
        ("1.238.5", None),
        ("nan", None),
        ("1e999", None),
        ("", None),
    ],
)
def test_numbers(cell, number):
    assert parse_number(cell) == number


def test_text_stays_text(tmp_path):
    plain = ["007", "-3.5", 'a "b", c', "two\nlines", "a;=1", "顔"]
    formulas = ["=1+1", "+cmd", "-x.mp4", "@SUM(A1)", " =1", "\t=1"]
    write_rows(tmp_path / "a.csv", ["=name"], ({"=name": each} for each in plain + formulas))
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=name", *plain, *(f"'{each}" for each in formulas)]


@pytest.mark.parametrize("length", [1, 2048, 5000])
def test_columns_read_back(tmp_path, length):
    rng = np.random.default_rng(length)
    values = np.where(rng.random(length) < 0.2, np.nan, rng.normal(0, 500, length))
    labels = [["dominant", "a,b", None][index % 3] for index in range(length)]
    columns = {"frame": np.arange(length), "x": values, "label": labels, "y": values.astype("f4")}
    write_columns(tmp_path / "a.csv", columns, {"x": 2})
    table = pd.read_csv(tmp_path / "a.csv", keep_default_na=False, na_values={"x": "", "y": ""})
    assert table["frame"].dtype == np.int64
    assert table["frame"].tolist() == list(range(length))
    assert table["label"].tolist() == [label or "" for label in labels]
    np.testing.assert_allclose(table["x"], values, atol=0.00501)
    np.testing.assert_allclose(table["y"], values, atol=0.0002)


def test_a_path_stays_a_path(tmp_path):
    write_rows(tmp_path / "a.csv", ["a"], [{"a": Path("=1+1.csv")}])
    assert (tmp_path / "a.csv").read_text() == "a\n./=1+1.csv\n"


@pytest.mark.parametrize("text", ["a;=1", "a\t=1", "a\r=1"])
def test_no_other_separator_can_start_a_formula(tmp_path, text):
    write_rows(tmp_path / "a.csv", ["n", "t"], [{"n": 1, "t": text}])
    write_columns(tmp_path / "b.csv", {"n": np.ones(1, int), "t": [text]}, {})
    for name in ("a.csv", "b.csv"):
        assert f',"{text}"\n'.encode() in (tmp_path / name).read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_texts_decode_exactly(tmp_path, encoding):
    rng = np.random.default_rng(0)
    for _ in range(60):
        word = "x".join(rng.choice(list("éëñøßÅç£µ°€“5"), rng.integers(1, 5)))
        text = f"path,note\n{word}.mp4,coding: cp1252\n"
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "a.csv") == text
