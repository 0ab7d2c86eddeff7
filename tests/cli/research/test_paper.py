import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from hpes.stores import open_store
from hpes.stores.reading import read_study

FIGURES = ["fig1", "fig2", "fig3", "fig4", "fig5", "talk-bcm", "talk-sparsity", "talk-pes"]
TABLES = ["table1", "table2", "table3", "agreement", "claims"]


def reproduce(folder, *arguments):
    command = [Path(sys.executable).with_name("reproduce-paper"), "--store", "store", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def finish_times(folder):
    store = open_store(folder / "store")
    trials = [trial for name in store.names() for trial in read_study(store, name).trials]
    store.close()
    return [run.finished for trial in trials for run in trial.runs]


def test_a_quick_run_writes_the_whole_paper_and_a_second_only_redraws_it(tmp_path):
    first = reproduce(tmp_path, "--quick")
    assert first.returncode == 0, first.stderr
    assert "idle" not in first.stderr  # Fig 5's serial searches share the cores with the rest
    out = tmp_path / "paper"
    files = [f"{name}.{suffix}" for name in FIGURES for suffix in ("csv", "pdf", "png")]
    files += [f"{name}.csv" for name in TABLES]
    assert {path.name for path in out.iterdir()} == {*files, "index.html"}

    page = (out / "index.html").read_text(encoding="utf-8")
    assert page.count("<img") == len(FIGURES)
    assert "Quick run" in page and "Quick run" in first.stdout
    assert all(pd.read_csv(path).quick.all() for path in out.glob("*.csv"))

    claims = pd.read_csv(out / "claims.csv").set_index("claim").verdict
    assert claims["Spiking BCM gives the STDP curve"] == "holds"
    assert set(claims[claims.index.str.contains("MNIST")]) == {"not tested"}
    assert set(pd.read_csv(out / "table3.csv").data.dropna()) == {
        "scikit-learn's digits, not MNIST"
    }

    simulated = finish_times(tmp_path)
    again = reproduce(tmp_path, "--quick", "--only", "fig4", "--only", "table2", "--out", "again")
    assert again.returncode == 0, again.stderr
    assert finish_times(tmp_path) == simulated
    redrawn = {path.name: path.read_bytes() for path in (tmp_path / "again").iterdir()}
    names = ["fig4.csv", "fig4.pdf", "fig4.png", "table2.csv"]
    assert redrawn == {name: (out / name).read_bytes() for name in names}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "fig9"], "--only fig9"),
        (["--mnist", "."], "train-images-idx3-ubyte"),
        (["--out", "a file/paper"], "a file/paper"),
    ],
)
def test_a_mistake_is_named_before_anything_is_simulated(tmp_path, arguments, cause):
    (tmp_path / "a file").touch()
    result = reproduce(tmp_path, *arguments)
    assert result.returncode == 2
    assert cause in result.stderr and "Traceback" not in result.stderr
    assert finish_times(tmp_path) == []
