"""What counts as a change to a study's code, data and libraries, and what does not."""

import os
import shutil
import time

import pytest

import hpes
from harness import SPACE, wait_until

READ = "float(Path(NAME).read_text()) * params['x']"
SEARCH = """
import hpes
def objective(params, seed): return abs(params["x"] - target())
space = {"x": {"low": 0.0, "high": HIGH}}
hpes.search(objective, space, sampler="random", trials=6, jobs=1, rescore=False)
"""


@pytest.mark.parametrize(
    ("body", "file", "text"),
    [
        ("import helper\nreturn helper.T", "helper.py", "T = {}"),
        ("sys.path.append('lib')\nimport far\nreturn far.T", "lib/far.py", "T = {}"),
        ("import runpy\nreturn runpy.run_path('by/path.py')['T']", "by/path.py", "T = {}"),
        ("return " + READ.replace("NAME", "'data/t.txt'"), "data/t.txt", "{}"),
        ("import numpy\nreturn float(numpy.loadtxt(Path(__file__).with_name('t')))", "t", "{}"),
    ],
)
def test_a_file_that_runs_load_or_read_is_named_when_it_changes(lab, body, file, text):
    lab.model(body)
    lab.write({file: text.format(1)})
    lab.search()
    lab.write({file: text.format(1)})
    lab.search("--trials", 7)
    lab.write({file: text.format(2)})
    assert f"{file.rpartition('lib/')[2]} has changed" in lab.search(code=2).err
    lab.search("--accept-changes")
    assert lab.study().counts == {"outdated": 7, "done": 6}
    lab.search()


def test_an_edit_that_no_stored_trial_shows_is_still_a_change(lab, location):
    lab.model("return -9 if params['x'] > 5 else params['x']")
    lab.search("--store", location)
    lab.model("return -8 if params['x'] > 5 else params['x']")
    assert "model.py has changed in objective" in lab.search("--store", location, code=2).err


def test_harmless_edits_and_a_move_change_nothing(lab, monkeypatch):
    lab.model("return " + READ.replace("NAME", "'t.txt'"))
    lab.write({"t.txt": "2"})
    lab.search()
    with (lab.folder / "model.py").open("a") as file:
        file.write("\nimport json\ndef unused():\n    'Said.'\n    return json")
    shutil.copytree(lab.folder, moved := lab.folder.with_name(lab.folder.name + "-moved"))
    monkeypatch.chdir(moved)
    assert "changed" not in lab.search("--trials", 8).err
    assert len(lab.study().revisions) == 1
    (moved / "t.txt").write_text("3")
    assert "t.txt has changed" in lab.search(code=2).err


def test_caches_and_outputs_are_no_inputs(lab):
    lab.model("""
        import subprocess, tempfile
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "scratch").write_text(str(seed))
            Path(folder, "scratch").read_text()
        memo = Path("memo.txt")
        memo.write_text((memo.read_text() if memo.exists() else "") + "more")
        subprocess.run(["sh", "-c", f"echo {params['x']} > out.txt"])
        return float(Path("out.txt").read_text())
    """)
    lab.search()
    lab.search("--trials", 8)
    assert lab.counts() == {"done": 8}


def test_declared_inputs_count_although_nothing_is_seen_to_read_them(lab):
    lab.config(inputs=["data/*.h5"])
    assert "no file matches 'data/*.h5'" in lab.search(code=2).err
    lab.write({"data/a.h5": "1"})
    lab.search()
    lab.write({"data/a.h5": "2"})
    assert "data/a.h5 has changed" in lab.search(code=2).err
    lab.write({"data/a.h5": "1", "data/b.h5": "1"})
    assert "the list of files that match data/*.h5 has changed" in lab.search(code=2).err


def test_data_that_changes_under_a_search_ends_it_before_results_are_mixed(lab):
    wait = "while params['n'] > 4 and Path('hold').exists(): time.sleep(0.01)\n"
    lab.model(wait + "return float(Path('t.txt').read_text())")
    lab.config(trials=20)
    lab.write({"t.txt": "1", "hold": ""})
    search = lab.start("search", "bowl", "--jobs", 8, "--no-report")
    wait_until(lambda: lab.counts().get("done"))
    lab.write({"new.txt": "2"})
    (lab.folder / "new.txt").replace("t.txt")
    (lab.folder / "hold").unlink()
    assert search.wait(60) == 2 and "t.txt has changed while 'bowl' was running" in search.output
    assert {trial.loss for trial in lab.study().trials} == {1, None}


def test_a_setting_outside_any_file_is_found_by_running_a_trial_again(lab, monkeypatch):
    lab.model("return params['x'] * float(os.environ.get('GAIN', 1))")
    lab.search()
    monkeypatch.setenv("GAIN", "1.001")
    assert "something outside its files has changed" in lab.search(code=2).err


def test_an_objective_that_is_not_repeatable_goes_on_until_it_really_changes(lab, monkeypatch):
    lab.model("return random.SystemRandom().random() + float(os.environ.get('SHIFT', 0))")
    lab.search()
    lab.search("--trials", 7)
    monkeypatch.setenv("SHIFT", "1000")
    assert "loss was" in lab.search(code=2).err


def test_a_library_counts_by_its_results_and_not_by_its_place_or_version_alone(lab):
    def install(folder, version, gain):
        shutil.rmtree(lab.folder / "modules", ignore_errors=True)
        info = f"modules/{folder}/solver-{version}.dist-info"
        lab.write(
            {
                f"modules/{folder}/solver/__init__.py": f"GAIN = {gain}\nX = '{folder}'",
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: solver\nVersion: {version}",
                f"{info}/RECORD": "solver/__init__.py,,",
            }
        )
        return {"env": {"PYTHONPATH": str(lab.folder / "modules" / folder)}}

    lab.model("import solver\nreturn solver.GAIN * params['x'] + len(solver.X) * 0")
    search = ["-c", "from hpes.cli.main import main; main()", "search", "bowl", "--no-report"]
    lab.python(*search, **install("here", "1.0", 1))
    lab.python(*search, **install("there", "1.1", 1))
    assert (
        "solver was 1.0 and is now 2.0"
        in lab.python(*search, **install("there", "2.0", 2), code=2).err
    )


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("class M:\n @staticmethod\n def t(): return VALUE\ntarget = M.t", "M.t() has changed"),
        ("import lab\nlab.T = VALUE\ntarget = lambda: lab.T", "lab.T has changed"),
        ("lazy import json\nimport sys\nsys.argv.append('VALUE')\n"
         "target = lambda: json.loads(sys.argv[-1])", "something outside its files"),
    ],
)  # fmt: skip
def test_a_script_can_widen_its_range_but_not_move_its_target(lab, code, named):
    def run(value, high, **options):
        script = (code + SEARCH).replace("VALUE", value).replace("HIGH", high)
        lab.write({"lab.py": "T = 0", "tune.py": script})
        return lab.python("tune.py", **options).err

    run("0.2", "1.0")
    assert "keeps its 6 earlier trials" in run("0.2", "2.0")
    assert named in run("0.8", "2.0", code=1)


def test_a_value_in_memory_matters_only_if_it_alters_a_stored_run(lab):
    calls, limit = [], [0.9]

    def objective(params, seed):
        calls.append(params)
        return 5 if params["x"] > limit[0] else params["x"]

    settings = {"sampler": "random", "trials": 40, "rescore": False, "jobs": 1}
    study = hpes.search(objective, SPACE, **settings)
    objective({"x": 0}, 0)
    assert hpes.search(objective, SPACE, **settings) == study
    losses = sorted(trial.loss for trial in study.trials if trial.loss < 5)
    limit[0] = (losses[-1] + losses[-2]) / 2
    with pytest.raises(hpes.UserError, match="limit has changed"):
        hpes.search(objective, SPACE, **settings)


def test_a_module_that_was_edited_under_the_program_is_refused_until_it_is_reloaded(lab):
    lab.write({
        "lab.py": "T = 1\ndef objective(params, seed): return T * params['x'] + 1",
        "tune.py": """
            import hpes, importlib, lab, pathlib, sys
            sys.dont_write_bytecode = True
            file, space = pathlib.Path("lab.py"), {"x": {"low": 0.0, "high": 1.0}}
            for study, (old, new) in enumerate([("", ""), ("T = 1", "T = 22"), ("+ 1", "+ 333")]):
                file.write_text(file.read_text().replace(old, new))
                try:
                    hpes.search(lab.objective, space, study=str(study), trials=1, rescore=False)
                except hpes.UserError as error:
                    print(str(error).split()[0], "lab.py was edited" in str(error))
                    importlib.reload(lab)
                    hpes.search(lab.objective, space, study=str(study), trials=1, rescore=False)
        """,
    })  # fmt: skip
    assert lab.python("tune.py").out.splitlines() == ["T True", "objective True"]


def test_a_value_that_a_named_task_would_lose_is_refused(lab):
    lab.write({
        "settings.py": "T = 1",
        "named.py": "import settings\ndef objective(params, seed): return settings.T",
        "tune.py": "import hpes, settings\nsettings.T = 2\nhpes.search('named.py:objective')",
    })  # fmt: skip
    os.utime("settings.py", (0, 0))
    assert "this program has settings.T = 2" in lab.python("tune.py", code=1).err


def test_a_worker_takes_up_the_code_of_a_new_revision(lab):
    lab.start("worker", "--objective", "model.py:objective", "--jobs", 1)
    lab.search("--jobs", 0)
    lab.model("return 7")
    lab.search("--jobs", 0, "--accept-changes")
    assert {trial.loss for trial in lab.study().trials[6:]} == {7}


def test_a_worker_reloads_data_that_only_the_config_names(lab):
    read = "sum(int(name) for name in os.listdir('data'))"
    lab.write({"model.py": f"import os\nT = {read}\ndef objective(params, seed): return T"})
    lab.write({"data/1": ""})
    lab.config(inputs=["data/*"], trials=2)
    lab.start("worker", "--objective", "model.py:objective", "--jobs", 1)
    lab.search("--jobs", 0)
    lab.write({"data/100": ""})
    lab.search("--jobs", 0, "--accept-changes")
    assert [trial.loss for trial in lab.study().trials] == [1, 1, 101, 101]


def test_a_new_file_that_the_model_loads_is_noticed_by_a_driver_without_jobs(lab):
    read = "sum(int(file.read_text()) for file in pathlib.Path('data').iterdir())"
    lab.write({"model.py": f"import pathlib\nT = {read}\ndef objective(params, seed): return T"})
    lab.write({"data/a": "1"})
    lab.search()
    lab.write({"data/b": "1"})
    assert "data/b is new" in lab.search("--jobs", 0, code=2).err


def test_source_that_a_traceback_quotes_and_a_log_in_sqlite_are_no_data(lab):
    body = """
        import shutil, sqlite3
        shutil.copy(__file__, "archived.txt")
        with sqlite3.connect("log.db") as log:
            log.execute(f"CREATE TABLE IF NOT EXISTS run{seed} (x)")
        return 1 / (params["x"] > 0)
    """
    lab.model(body)
    lab.search()
    lab.model(body + "# said")
    lab.search("--trials", 8)
    assert lab.counts().keys() == {"done", "failed"} and len(lab.study().revisions) == 1


@pytest.mark.parametrize(
    ("changed", "difference"), [("gain", "spikes was"), ("limit", "no longer fails")]
)
def test_a_value_that_alters_only_another_measure_or_a_failure_is_a_change(
    lab, changed, difference
):
    values = {"gain": 1, "limit": 0}

    def objective(params, seed):
        assert params["x"] < values["limit"]
        return {"loss": params["x"], "spikes": values["gain"], "at": time.time()}

    settings = {"sampler": "random", "trials": 6, "rescore": False, "jobs": 1}
    study = hpes.search(objective, SPACE, **settings)
    values["unused"] = 1
    assert hpes.search(objective, SPACE, **settings) == study
    values[changed] = 2
    with pytest.raises(hpes.UserError, match=f"values has changed; .*{difference}"):
        hpes.search(objective, SPACE, **settings)
