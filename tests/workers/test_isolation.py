"""A trial gives what a direct call would, whatever ran before it."""

import os
import resource
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import nengo
import numpy as np
import psutil
import pytest

import hpes
from harness import SPACE, has_ended, wait_until

BRIEF = {"sampler": "random", "trials": 4, "rescore": False, "jobs": 1}


def test_a_trial_leaves_nothing_for_the_next(lab):
    lab.model("""
        import subprocess
        state = os.getcwd(), os.environ.get("MARK"), len(os.listdir("/dev/fd")), hasattr(os, "mark")
        os.chdir("/")
        os.environ["MARK"] = os.mark = "left"
        os.open(os.devnull, os.O_RDONLY)
        return {"loss": 0, "state": repr(state), "left": subprocess.Popen(["sleep", "999"]).pid}
    """)
    lab.search()
    table = hpes.load("bowl")
    assert len(set(table.state)) == 1
    left = [psutil.Process(pid) for pid in table.left if psutil.pid_exists(pid)]
    wait_until(lambda: all(map(has_ended, left)))


def test_the_exit_of_a_forked_child_is_not_the_trials_result(lab):
    lab.model("if (child := os.fork()) == 0:\n    sys.exit(0)\nos.waitpid(child, 0)\nreturn seed")
    lab.search()
    assert all(trial.loss == trial.runs[0].seed for trial in lab.study().trials)


def test_ctrl_c_during_a_fork_is_not_lost(lab):
    script = """
        import hpes, os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
        hpes.search("bowl.toml", jobs=1)
    """
    lab.write({"tune.py": script})
    assert "KeyboardInterrupt" in lab.python("tune.py", code=-signal.SIGINT).err


def test_a_trial_sees_the_programs_settings(lab, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["tune.py", "--fast"])
    monkeypatch.setitem(nengo.rc["precision"], "bits", "32")

    def objective(params, seed):
        return {"loss": 0, "saw": f"{sys.argv[1:]} {nengo.rc.float_dtype}"}

    study = hpes.search(objective, SPACE, **BRIEF)
    assert {trial.measures["saw"] for trial in study.trials} == {"['--fast'] float32"}


def test_trials_do_not_share_a_position_in_an_open_file(lab):
    lab.write({"lines.txt": "1\n2\n3\n"})
    with (lab.folder / "lines.txt").open("rb", buffering=0) as file:
        file.readline()
        study = hpes.search(lambda params, seed: int(file.readline()), SPACE, **BRIEF)
        assert {trial.loss for trial in study.trials} == {2} and file.tell() == 2


@pytest.mark.skipif(not os.access("/proc/self/syscall", os.R_OK), reason="only Linux tells")
class TestThreadsThatAForkLacks:
    def test_in_a_program_they_are_named(self, lab):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()
            with pytest.raises(hpes.UserError, match="Start threads and pools inside"):
                hpes.search(lambda params, seed: pool.submit(int).result(), SPACE, **BRIEF)

    def test_a_file_is_loaded_afresh_for_each_trial(self, lab):
        lab.write({"model.py": """
            from concurrent.futures import ThreadPoolExecutor
            pool = ThreadPoolExecutor(1)
            pool.submit(int).result()
            def objective(params, seed): return pool.submit(abs, params["x"]).result()
        """})  # fmt: skip
        lab.search("--trials", 2)
        assert all(trial.loss == abs(trial.params["x"]) for trial in lab.study().trials)


def test_imports_and_compiled_functions_are_not_repeated_by_each_trial(lab):
    lab.write({"model.py": """
        import numba, sys
        double = numba.njit(lambda x: 2 * x)
        def objective(params, seed):
            ready = int("tabnanny" in sys.modules) + len(double.signatures)
            import tabnanny
            return {"loss": double(params["x"]), "ready": ready}
    """})  # fmt: skip
    lab.search("--trials", 3)
    assert hpes.load("bowl").ready.tolist() == [0, 2, 2]


def test_a_numba_node_is_compiled_once_unless_trials_change_its_constants(lab):
    lab.write({"model.py": """
        import hpes, nengo, numba
        from hpes.engine.running.numba_steps import COMPILED
        LEVEL = 1
        level = numba.njit(lambda t: LEVEL)
        steady = numba.njit(lambda t: t)
        def objective(params, seed):
            global LEVEL
            LEVEL, ready = params["level"], len(COMPILED)
            with nengo.Network() as network:
                probe = nengo.Probe(nengo.Node(level))
                nengo.Probe(nengo.Node(steady))
            with hpes.Simulator(network, progress_bar=False) as sim:
                sim.step()
            return {"loss": sim.data[probe][0, 0], "ready": ready}
    """})  # fmt: skip
    lab.config(sampler="grid", space={"level": {"choices": [2, 1, 3]}})
    lab.search()
    runs = hpes.load("bowl", runs=True)
    assert runs.loss.tolist() == [2, 1, 3]
    assert (runs.ready - runs.ready[0]).tolist() == [0, 1, 1]


def test_an_objective_can_use_numbas_threads_and_a_pool_that_the_program_has_used(lab):
    lab.write({"tune.py": """
        import hpes, multiprocessing, numba, numpy as np
        total = numba.njit(parallel=True)(lambda x: x.sum())
        def count():
            with multiprocessing.Pool(1) as pool:
                return pool.apply(abs, [-3])
        def objective(params, seed): return total(np.ones(count()))
        if __name__ == "__main__":
            count()
            hpes.search(objective, {"x": {"low": 0, "high": 9}}, trials=3, jobs=1, rescore=False)
    """})  # fmt: skip
    lab.python("tune.py")
    assert hpes.load("objective").loss.tolist() == [3, 3, 3]


def test_two_models_keep_their_own_helpers_in_one_worker(lab):
    for name in "ab":
        lab.write({
            f"{name}/{name}.py": "def objective(params, seed):\n import helper\n return helper.T",
            f"{name}/helper.py": f"T = {ord(name)}",
        })  # fmt: skip
        lab.config(name, task=f"{name}/{name}.py:objective", trials=2)
    lab.start("worker", "--objective", "a/a.py:objective", "--objective", "b/b.py:objective")
    for name in "ab":
        lab.search("--jobs", 0, config=name)
        assert np.all(hpes.load(name).loss == ord(name))


def test_more_jobs_than_open_files_allow_are_refused(lab):
    def search(soft, hard, code):
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))  # noqa: E731
        script = "import hpes; hpes.search('bowl.toml', jobs=12)"
        return lab.python("-c", script, preexec_fn=limit, code=code).err

    assert "jobs = 12 needs" in search(40, 40, code=1)
    search(40, 400, code=0)
    assert lab.counts() == {"done": 6}
