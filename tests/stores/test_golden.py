"""Stores that the first release wrote must open in every later one. Never regenerate them."""

import contextlib
import sqlite3
from pathlib import Path

import pymongo
import pytest
from bson import json_util

GOLDEN = Path(__file__).with_name("golden")


def restore(location):
    if "://" in location:
        with pymongo.MongoClient(location) as client:
            for name, dump in json_util.loads((GOLDEN / "format-1.json").read_text()).items():
                client.get_database()[name].insert_many(dump)
    else:
        Path(location).mkdir()
        with contextlib.closing(sqlite3.connect(Path(location, "studies.sqlite"))) as database:
            database.executescript((GOLDEN / "format-1.sql").read_text())


def test_a_store_in_format_1_opens(lab, location):
    restore(location)
    study = lab.study("golden", location)
    assert [(trial.params, trial.loss) for trial in study.trials] == [
        ({"x": 1}, 1.0),
        ({"x": 2}, None),
        ({"x": 3}, 3.0),
    ]
    assert study.winner.score.params == {"x": 1, "unit": "κ"}
    assert study.winner.comparisons[0].difference == pytest.approx(2)
    assert study.winner.score.attachments["weights_after"].tolist() == [[1]]
    assert "tried 2" in lab.hpes("trials", "golden", "--show", 1, "--store", location).out
    assert "finished" in lab.hpes("status", "--store", location).out
    lab.hpes("copy", "golden", "--store", location, "--to", "copy")
    assert lab.study("golden", "copy") == study
