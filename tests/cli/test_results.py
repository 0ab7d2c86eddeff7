"""Reading, exporting, copying and deleting studies."""

import contextlib
import io
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness import wait_until
from hpes.stores import open_store

RESCORE = {"top": 2, "rerank_seeds": 2, "final_seeds": 3}
WITH_REPLAY = """
import numpy, hpes
def loss(params, seed):
    print("log of", seed)
    return params["x"] + seed % 7 + params.get("handicap", 0)
objective = hpes.Task(
    "mine", "1", loss,
    comparisons=lambda params: {"control": params | {"handicap": 2}},
    replay=lambda params, seed: {"weights_after": numpy.full((2, 3), params["x"])},
)
"""


def test_trials_export_the_same_table_in_every_format(lab):
    lab.config(fixed={"label": "=1+1"})
    lab.search()
    losses = [trial.loss for trial in lab.study().trials]
    text = lab.hpes("trials", "bowl", "--csv").out
    table = pd.read_csv(io.StringIO(text))
    assert list(table.columns[:5]) == ["number", "state", "loss", "x", "n"]
    lab.hpes("trials", "bowl", "--out", "t.parquet")
    assert table.loss.tolist() == pd.read_parquet("t.parquet").loss.tolist() == losses
    assert [row["loss"] for row in lab.hpes("trials", "bowl", "--json").json] == losses
    assert len(lab.hpes("trials", "bowl").out.splitlines()) == 7
    assert "cannot write" in lab.hpes("trials", "bowl", "--out", "model.py/t.csv", code=2).err
    assert "no trial 6: it has 6" in lab.hpes("trials", "bowl", "--show", 6, code=2).err
    assert "did you mean bowl" in lab.hpes("trials", "bwol", code=2).err


def test_best_writes_a_config_that_reruns_the_winner_and_saves_its_weights(lab):
    (lab.folder / "model.py").write_text(WITH_REPLAY)
    lab.config(rescore=RESCORE, seed=5)
    lab.search()
    best = lab.hpes("best", "bowl", "--json", "--config", "a/b.toml", "--weights", "w.npy").json
    assert best["loss_ci"][0] < best["loss"] < best["loss_ci"][1]
    assert best["comparisons"]["control"]["difference_ci"] == pytest.approx([2, 2])
    assert np.load("w.npy").tolist() == [[best["params"]["x"]] * 3] * 2
    rerun = lab.hpes("run", "a/b.toml", "--json", "--jobs", 1).json
    assert [row["loss"] for row in rerun] == [run.loss for run in lab.study().winner.score.runs]
    assert "bowl.toml exists" in lab.hpes("best", "bowl", "--config", "bowl.toml", code=2).err


def test_best_says_when_its_trial_has_not_been_rescored(lab):
    lab.search()
    best = lab.hpes("best", "bowl", "--json").json
    assert (best["rescored"], best["loss_ci"]) == (False, None)
    assert best["loss"] == min(trial.loss for trial in lab.study().trials)
    assert "no weights" in lab.hpes("best", "bowl", "--weights", "w.npy", code=2).err


def test_a_studys_name_cannot_lead_its_report_out_of_reports(lab):
    lab.model("return 1")
    lab.config(trials=1, space={"n": {"choices": ["\x1b[2J"]}})
    printed = lab.hpes("search", "bowl", "--jobs", 1, "--study", "../<b>up").out
    page = Path(printed.rpartition("Report: ")[2].strip())
    assert page.is_file() and page.resolve().parents[1] == lab.folder / "reports"
    assert "\x1b" not in printed


def test_a_copy_is_whole_and_can_be_extended_and_brought_back(lab, location):
    def jobs(where):
        with open_store(where) as store:
            return {job.key: job for job in store.jobs(store.header("bowl"), logs=True)}

    (lab.folder / "model.py").write_text(WITH_REPLAY)
    lab.config(rescore=RESCORE)
    lab.search()
    lab.hpes("copy", "bowl", "--to", location)
    assert lab.study(store=location) == lab.study() and lab.study().winner.score.attachments
    assert jobs(location) == jobs("trials")

    lab.search("--store", location, "--trials", 30)
    longer = lab.study(store=location)
    lab.hpes("copy", "bowl", "--to", location)
    lab.hpes("copy", "bowl", "--store", location, "--to", "trials")
    assert lab.study() == lab.study(store=location) == longer

    lab.search("--study", "other", "--set", "n=1")
    error = lab.hpes("copy", "other", "--to", location, "--as", "bowl", code=2).err
    assert "another study called 'bowl'" in error
    assert lab.study(store=location) == longer


def test_delete_asks_first(lab, monkeypatch):
    lab.search()
    lab.search("--study", "kept")
    for answer, code in [("n\n", 1), ("\n", 1), ("", 2), ("y\n", 0)]:
        assert lab.counts() == {"done": 6}
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        assert "Delete 'bowl' and its 6 runs" in lab.hpes("delete", "bowl", code=code).err
    assert (lab.counts(), lab.counts("kept")) == ({}, {"done": 6})


def test_a_running_study_is_not_deleted(lab):
    lab.start("search", "bowl", "--jobs", 0)
    wait_until(lab.counts)
    assert "has a running driver" in lab.hpes("delete", "bowl", "--yes", code=2).err


@pytest.mark.parametrize("command", ["--help", "status"])
def test_quick_commands_load_nothing_heavy(lab, command):
    lab.search()
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules, sep='\\n'))\n"
    script += "from hpes.cli.main import main; main()"
    loaded = subprocess.check_output([sys.executable, "-c", script, command], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "hyperopt", "scipy", "rich", "pymongo"} & set(loaded)


def test_reading_makes_no_store_and_a_broken_one_is_named(lab):
    assert "no studies" in lab.hpes("status").out
    assert not (lab.folder / "trials").exists()
    assert "is a file" in lab.hpes("status", "--store", "model.py", code=2).err
    lab.search()
    with contextlib.closing(sqlite3.connect("trials/studies.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "upgrade hpes" in lab.hpes("status", code=2).err
    Path("trials/studies.sqlite").write_text("not a database" * 100)
    assert "is damaged" in lab.hpes("status", code=2).err
