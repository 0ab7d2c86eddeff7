import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpes import UserError
from hpes_analysis.export import csv_text, json_text, write_table

TABLE = pd.DataFrame(
    {
        "loss": [-1 / 3e9, np.nan],
        "κS": [1, 2],
        "choice": [-1, "auto"],
        "curve": [[0.5, 0.25], None],
        "reason": [None, 'said "no",\nthen left'],
    }
)


def rows(table):
    return list(csv.reader(io.StringIO(csv_text(table), newline="")))


def test_csv_keeps_every_value():
    assert rows(TABLE) == [
        ["loss", "κS", "choice", "curve", "reason"],
        [repr(-1 / 3e9), "1", "-1", "[0.5, 0.25]", ""],
        ["", "2", "auto", "", 'said "no",\nthen left'],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_formula_stays_text_in_cells_and_headings(text, dtype):
    assert rows(pd.DataFrame({text: [text]}, dtype=dtype)) == [[f"'{text}"]] * 2


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text('=+-@\t\r\n ,"a'))
def test_no_text_starts_a_formula_or_another_row(text):
    _, (first, cell, last) = rows(pd.DataFrame({"a": [1], "b": [text], "c": [2]}))
    assert (first, last) == ("1", "2")
    assert not cell.lstrip().startswith(tuple("=+-@"))


def test_json_is_exact_and_strict():
    table = TABLE.assign(curve=[[np.inf, 0.25], None])
    first, second = json.loads(json_text(table), parse_constant=pytest.fail)
    assert first == {"loss": -1 / 3e9, "κS": 1, "choice": -1, "curve": [None, 0.25], "reason": None}
    assert second["loss"] is None
    assert json.loads(json_text(TABLE.head(0))) == []


def test_parquet_keeps_curves_and_holds_mixed_choices_as_json(tmp_path):
    write_table(TABLE, tmp_path / "trials.PARQUET")
    table = pd.read_parquet(tmp_path / "trials.PARQUET")
    assert table["loss"][0] == -1 / 3e9
    assert list(table["curve"][0]) == [0.5, 0.25]
    assert list(table["choice"].map(json.loads)) == [-1, "auto"]


@pytest.mark.parametrize(("name", "text"), [("a.csv", csv_text), ("a.json", json_text)])
def test_the_suffix_picks_the_format(tmp_path, name, text):
    write_table(TABLE, tmp_path / name)
    assert (tmp_path / name).read_bytes() == text(TABLE).encode()


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"trials\.xlsx.*\.parquet"):
        write_table(TABLE, tmp_path / "trials.xlsx")
    assert not list(tmp_path.iterdir())
