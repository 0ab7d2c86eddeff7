"""A user's own model: from `hpes init`, from a config, from Python and in plain hyperopt."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import hyperopt
import numpy as np
import pytest

import hpes
from harness import HPES, SPACE, Background, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
BRIEF = "\n[rescore]\ntop = 1\nfinal_seeds = 2\n"


def test_init_writes_a_model_that_learns_and_overwrites_nothing(lab):
    lab.hpes("init", "new folder")
    config = lab.folder / "new folder" / "my_model.toml"
    config.write_text(config.read_text() + BRIEF)
    assert "exists" in lab.hpes("init", "new folder", code=2).err
    pins = ["--set", "neurons_per_dimension=40", "--set", "learning_rate=1e-3"]
    assert "control" in lab.search("--trials", 2, *pins, config=config).out
    assert lab.study("my_model").winner.score.measures["error"] < 0.6  # silence scores 1


def test_the_example_with_hpes_learns(lab):
    shutil.copy(EXAMPLES / "product.py", lab.folder)
    (lab.folder / "product.toml").write_text((EXAMPLES / "product.toml").read_text() + BRIEF)
    lab.search("--trials", 2, config="product")
    (run,) = lab.study("product").trials[0].runs
    assert run.progress == run.measures["curve"]
    assert run.loss < 0.7  # silence scores 1


def test_the_example_with_voja_and_pes_learns(lab):
    printed = subprocess.check_output([sys.executable, EXAMPLES / "memory.py", "4"], text=True)
    assert "The winner scores" in printed
    assert lab.study("memory").winner.score.loss < 0.7  # silence scores 1


def test_the_slurm_script_runs_a_worker_that_its_signals_reach(lab):
    path = f"{HPES.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HPES_STORE": "trials", "SLURM_CPUS_PER_TASK": "3"}
    script = Background(["bash", EXAMPLES / "workers.slurm"], lab.folder / "log", env=environment)
    lab.processes.append(script)
    wait_until(lambda: "0/3 busy" in lab.hpes("status").out)
    script.terminate()
    script.wait(60)
    assert lab.hpes("status", "--json").json["workers"] == []


def test_an_installed_objective_is_named_by_its_module(lab):
    (lab.folder / "lab_package").mkdir()
    (lab.folder / "lab_package" / "__init__.py").touch()
    lab.model(name="lab_package/nets")
    lab.config(task="lab_package.nets:objective")
    lab.search()
    assert lab.counts() == {"done": 6}
    lab.model("return 0", name="lab_package/nets")
    assert "has changed" in lab.search(code=2).err


def test_a_closure_is_searched_in_other_processes_and_its_data_is_part_of_its_version(lab):
    def make(offset):
        def distance(params, seed):
            return {"loss": abs(params["x"] - offset[0]), "pid": os.getpid()}

        return distance

    space = SPACE | {"c": {"choices": np.arange(2)}}
    study = hpes.search(make(np.array([0.5])), space, trials=12, jobs=2, progress=False)
    table = hpes.load("distance")
    assert table.loss.tolist() == abs(table.x - 0.5).tolist() and len(table) == 12
    assert os.getpid() not in set(table.pid)
    assert study.winner.score.params["x"] == table.x[table.loss.idxmin()]
    assert hpes.search(make(np.array([0.5])), space, trials=12, jobs=1) == study
    with pytest.raises(hpes.UserError, match="offset has changed"):
        hpes.search(make(np.array([0.6])), space, trials=12)


def test_search_takes_a_config_and_replaces_its_keys(lab):
    hpes.search("bowl.toml", trials=2, seeds=2, pins={"n": 4}, jobs=1)
    assert len(hpes.load("bowl")) == 2 and len(hpes.load("bowl", runs=True)) == 4
    with pytest.raises(hpes.UserError, match="did you mean trials"):
        hpes.search("bowl.toml", trails=2)


def test_a_task_works_in_plain_fmin():
    space = {
        "neurons_per_dimension": hyperopt.hp.quniform("neurons_per_dimension", 10, 20, 1),
        "learning_rate": hyperopt.hp.loguniform("learning_rate", math.log(1e-4), math.log(1e-3)),
    }
    objective = hpes.objective("transmission", seed=1, learning_time=2.0, tests=0)
    trials = hyperopt.Trials()
    rng = np.random.default_rng(0)
    best = hyperopt.fmin(objective, space, hyperopt.tpe.suggest, 3, trials=trials, rstate=rng)
    assert objective(best)["loss"] == min(trials.losses()) < 1
    assert hpes.objective(lambda params, seed: math.nan)({})["status"] == "fail"
    with pytest.raises(hpes.UserError, match="supervision_ratio = 2"):
        objective({"supervision_ratio": 2})
