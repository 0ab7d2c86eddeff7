"""A folder in which tests use the `hpes` command as a researcher would."""

import json
import logging
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil
import pytest
import tomli_w

from hpes.cli.main import main
from hpes.stores import open_store
from hpes.stores.reading import read_study

HPES = Path(sys.executable).with_name("hpes")

SPACE = {"x": {"low": -1.0, "high": 1.0}, "n": {"low": 1, "high": 9}}

# A noisy bowl. It is plain arithmetic, so its runs are spared a fork each.
PLAIN_BOWL = """
noise = (seed * 0.6180339887 % 1 - 0.5) / 30
return {"loss": (params["x"] - 0.3) ** 2 + abs(params["n"] - 4) / 10 + noise, "curve": [1, noise]}
"""

# The same, but files in the folder make a run wait or sleep.
BOWL = (
    """
Path(f"started-{os.getppid()}").touch()
while Path("hold").exists():
    time.sleep(0.01)
if Path("slow").exists():
    time.sleep(0.05)"""
    + PLAIN_BOWL
)


def wait_until(condition, seconds=120):
    """The limit only keeps a broken test from hanging: it is no claim about speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return value


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def essence(study):
    """All of a study that must not depend on how it was run."""

    def runs(of):
        return [(run.seed, run.state, run.measures, run.reason, run.progress) for run in of.runs]

    winner = study.winner
    scores = [winner.score, *winner.rerank, *winner.comparisons] if winner else []
    return (
        [(trial.number, trial.params, runs(trial)) for trial in study.trials],
        [(s.label, s.trial, s.params, s.loss, s.loss_ci, runs(s)) for s in scores],
    )


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Background(subprocess.Popen):
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("w") as output:
            super().__init__(list(map(str, command)), stdout=output, stderr=output, **options)

    @property
    def output(self):
        return self._log.read_text()

    def runners(self):
        return psutil.Process(self.pid).children(recursive=True)


class Lab:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        self.processes = []

    def model(self, body=PLAIN_BOWL, name="model"):
        imports = "import os, random, sys, time\nfrom pathlib import Path\nimport hpes\n"
        function = "def objective(params, seed):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        (self.folder / f"{name}.py").write_text(imports + function)

    def config(self, name="bowl", **settings):
        table = {"task": "model.py:objective", "sampler": "random", "trials": 6, "space": SPACE}
        table |= {"rescore": False} | settings
        (self.folder / f"{name}.toml").write_text(tomli_w.dumps(table))

    def hpes(self, *arguments, code=0):
        """In this process, which spares a second of imports."""
        handlers = {ending: signal.getsignal(ending) for ending in (signal.SIGTERM, signal.SIGHUP)}
        try:
            with (
                mock.patch.object(sys, "argv", ["hpes", *map(str, arguments)]),
                mock.patch.object(logging.getLogger("hpes"), "propagate", False),
                pytest.raises(SystemExit) as ending,
            ):
                main()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        result = Result(ending.value.code, *self._capsys.readouterr())
        assert result.code == code, result.err
        return result

    def search(self, *arguments, config="bowl", code=0):
        return self.hpes("search", config, "--no-report", "--jobs", 1, *arguments, code=code)

    def start(self, *arguments, through=(), **options):
        """In a process of its own, as from a terminal."""
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        process = Background([*through, HPES, *arguments], log, preexec_fn=_hear_ctrl_c, **options)
        self.processes.append(process)
        return process

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text))

    def python(self, *arguments, code=0, **options):
        """A script of the user's, in a process of its own. The limit only ends a hang."""
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
        assert done.returncode == code, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def study(self, name="bowl", store=None):
        with open_store(store) as opened:
            return read_study(opened, name)

    def counts(self, name="bowl", store=None):
        with open_store(store) as opened:
            return opened.counts(header) if (header := opened.header(name)) else {}

    def started_runners(self):
        return {int(path.name.partition("-")[2]) for path in self.folder.glob("started-*")}


def _hear_ctrl_c():
    """A shell has its background jobs ignore it, and the tests may be one."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    """Starts with `model.py` and `bowl.toml`, a study of six random trials."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("HPES_STORE", raising=False)
    lab = Lab(tmp_path, capsys)
    lab.model()
    lab.config()
    yield lab
    for process in lab.processes:
        process.kill()
        process.wait()
