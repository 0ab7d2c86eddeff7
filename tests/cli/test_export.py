"""`hpes best --export`, `--config` and `--weights`, and `hpes run` on what they write."""

import shutil

import nbformat
import nengo
import numpy as np
import pytest
from nbclient import NotebookClient

import hpes

RESCORE = {"top": 1, "final_seeds": 2}
REPEATS = "This repeats the recorded score."


def test_an_export_repeats_the_score_after_the_model_is_gone(lab, location, monkeypatch):
    lab.write({
        "lab/model.py": """
            import hpes, numpy
            from parts.gain import GAIN
            STORE = "mongodb://me:secret@db/hpes"
            def objective(params, seed):
                import late
                hpes.attach("trace", numpy.arange(3) * seed)
                return GAIN * late.SHIFT * params["x"] + seed % 7
        """,
        "lab/parts/__init__.py": "",
        "lab/parts/gain.py": "GAIN = 3",
        "lab/late.py": "SHIFT = 2",
    })  # fmt: skip
    lab.config(task="lab/model.py:objective", rescore=RESCORE)
    lab.search("--store", location)
    shutil.rmtree("lab")
    lab.hpes("best", "bowl", "--store", location, "--export", "out")
    assert "exists" in lab.hpes("best", "bowl", "--store", location, "--export", "out", code=2).err
    seed = lab.study(store=location).winner.score.runs[0].seed

    monkeypatch.chdir(shutil.move("out", "colleague"))
    assert REPEATS in lab.hpes("run", "winner.toml").err
    assert np.load("attachments/trace.npy").tolist() == [0, seed, 2 * seed]
    assert f"numpy=={np.__version__}" in (lab.folder / "colleague/requirements.txt").read_text()
    assert "secret" not in (lab.folder / "colleague/model.py").read_text()


def test_a_winners_config_says_when_its_code_or_data_has_changed(lab):
    lab.model("return params['x'] * float(Path('gain.txt').read_text())")
    lab.write({"gain.txt": "1"})
    lab.config(rescore=RESCORE)
    lab.search()
    assert "gain.txt" in lab.hpes("best", "bowl", "--config", "w.toml", "--export", "out").err
    assert not (lab.folder / "out/gain.txt").exists()
    lab.model("'Documented.'\nreturn params['x'] * float(Path('gain.txt').read_text())")
    assert REPEATS in lab.hpes("run", "w.toml").err
    lab.write({"gain.txt": "1.001"})
    error = lab.hpes("run", "w.toml", code=3).err
    assert "not the recorded score" in error and "model.py and ./gain.txt changed" in error
    assert "changed after the search" in lab.hpes("run", "w.toml", "--set", "x=0").err


def test_an_export_from_a_script_holds_what_the_objective_needs_and_no_more(lab):
    lab.write({
        "objective.py": "GAIN = 1",
        "helpers.py": "def twice(x): return 2 * x",
        "tune.py": """
            import argparse, os, hpes, nengo, objective as settings
            import numpy as np
            from helpers import *
            unrelated = print("not needed")
            os.environ["TRACKER_API_KEY"] = "hunter2"
            parser = argparse.ArgumentParser()
            parser.add_argument("--gain", type=int)
            settings.GAIN = parser.parse_args().gain
            np.random.seed(0)
            table = [np.random.rand()]
            table.append(2)
            network = nengo.Network()
            with network:
                nengo.Ensemble(7, 1)
            def score(params, seed):
                assert params["rule"] is None
                return settings.GAIN * twice(sum(table)) * network.n_neurons * params["x"]
            if __name__ == "__main__":
                space = {"x": {"low": 1.0, "high": 2.0}, "rule": {"choices": [None]}}
                study = hpes.search(score, space, trials=3)
        """,
    })  # fmt: skip
    lab.python("tune.py", "--gain", 4)
    for name in ("tune.py", "objective.py", "helpers.py"):
        (lab.folder / name).unlink()
    assert b"hunter2" not in (lab.folder / "trials/studies.sqlite").read_bytes()
    lab.hpes("best", "score", "--export", "out")
    ran = lab.hpes("run", "out/winner.toml")
    assert REPEATS in ran.err and "not needed" not in ran.err


def test_a_study_grows_in_a_real_notebook_and_its_winner_leaves_it(lab):
    define = "class Plant:\n    _gain = GAIN\ndef objective(params, seed):\n"
    define += "    print('chatter'); logging.error('chatter')\n"
    define += "    return Plant._gain * data[0] * params['x']"
    search = "hpes.search(objective, {'x': {'low': 1.0, 'high': HIGH}}, trials=4 + HIGH MORE)"
    search = search.replace("4 + HIGH", "int(4 * HIGH)")
    cells = [
        "import hpes, logging, numpy as np\nlogging.basicConfig()\ndata = np.ones(10**6)",
        define.replace("GAIN", "1"),
        search.replace("HIGH", "2.0").replace("MORE", ""),
        search.replace("HIGH", "3.0").replace("MORE", ""),
        define.replace("GAIN", "2"),
        search.replace("HIGH", "3.0").replace("MORE", ""),
        search.replace("HIGH", "3.0").replace("MORE", ", accept_changes=True"),
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120, allow_errors=True).execute()
    errors = [[o.evalue for o in cell.outputs if "evalue" in o] for cell in notebook.cells]
    assert list(map(len, errors)) == [0, 0, 0, 0, 0, 1, 0] and "Plant has changed" in errors[5][0]
    shown = repr(notebook.cells[-1].outputs)
    assert "<progress" in shown and "Winner: trial" in shown and "chatter" not in shown
    assert lab.study("objective").counts == {"outdated": 12, "done": 12}
    lab.hpes("best", "objective", "--export", "out")
    assert (lab.folder / "out/hpes_objective.py").read_text().count("class Plant") == 1
    assert REPEATS in lab.hpes("run", "out/winner.toml").err


def test_a_built_in_tasks_weights_go_into_a_stock_nengo_network(lab):
    fixed = {"learning_time": 4.0, "dimensions": 1, "learning_rate": 1e-2}
    space = {"neurons_per_dimension": {"low": 30, "high": 40}}
    lab.config(task="transmission", trials=1, fixed=fixed, space=space, rescore=RESCORE)
    lab.search()
    lab.hpes("best", "bowl", "--export", "out", "--weights", "w.npz")
    lab.hpes("best", "bowl", "--weights", "w.npy")
    assert REPEATS in lab.hpes("run", "out/winner.toml").err
    weights = hpes.LearnedWeights.load("out/attachments/weights.npz")
    assert np.array_equal(hpes.LearnedWeights.load("w.npz").weights, weights.weights)
    assert np.allclose(np.load("w.npy"), weights.weights)
    score = lab.study().winner.score
    circuit = hpes.tasks.find("transmission").objective.trial(
        score.params, score.runs[0].seed, weights=weights
    )
    error = circuit.measure(nengo.Simulator)["error"]
    assert error == pytest.approx(score.runs[0].measures["error"], rel=0.1)
