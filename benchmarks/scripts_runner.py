"""Runs one script or notebook, unchanged, with `nengo.Simulator` replaced by one that is timed."""

import contextlib
import functools
import io
import json
import os
import random
import re
import sys
import tempfile
import types
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter, process_time
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import nengo
import numpy as np
from threadpoolctl import threadpool_limits

import hpes

VALUES_KEPT = 20_000
"""Of each probe and weight matrix, evenly spaced, to compare between the simulators."""
GUI_SECONDS = 1.0
"""How long to simulate a script for Nengo GUI, which only defines `model`."""


@dataclass
class Simulation:
    """What one `Simulator` cost, in seconds of CPU time, and what it produced."""

    neurons: int = 0
    steps: int = 0
    build: float = 0.0
    run: float = 0.0
    elapsed: float = 0.0  # by the clock, as is `own`
    own: float = 0.0  # inside the author's functions, if those were timed
    weights: list[np.ndarray] = field(default_factory=list)
    probes: list[np.ndarray] = field(default_factory=list)

    @property
    def whole(self) -> float:
        return self.build + self.run


@dataclass
class Run:
    simulations: list[Simulation] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def cells(path: Path) -> list[str]:
    """A script's source, or a notebook's code cells without IPython's magics."""
    text = path.read_text(encoding="utf-8", errors="replace")
    if path.suffix != ".ipynb":
        return [text]
    code = ["".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"]
    return [re.sub(r"^(\s*)(%+|!)[a-zA-Z].*", r"\1pass", cell, flags=re.M) for cell in code]


def execute(path: Path, back_end: str, dtype: str = "float32", time_own: bool = False) -> Run:
    """Runs the file in an empty folder, with one thread and an empty decoder cache."""
    run, module = Run(), types.ModuleType("__main__")
    module.__file__ = str(path)
    options = {"dtype": dtype, "threads": 1} if back_end == "hpes" else {}
    base = {"nengo": nengo.Simulator, "hpes": hpes.Simulator}[back_end]
    with _surroundings(path, module):
        simulator = _timed(base, options, run.simulations, time_own)
        with mock.patch("nengo.Simulator", simulator):
            _reseed(0)
            for cell in cells(path):
                with _noting_errors(run):
                    exec(compile(cell, path, "exec", dont_inherit=True), vars(module))
                plt.close("all")
            model = getattr(module, "model", None)
            if path.suffix == ".py" and not run.simulations and isinstance(model, nengo.Network):
                with _noting_errors(run), simulator(_watched(model)) as sim:
                    sim.run(GUI_SECONDS)
    for sim in simulator.instances:
        sim.collect()
    return run


def _watched(model: nengo.Network) -> nengo.Network:
    """Probes stand for the GUI's plots. Without any, we would skip work that nobody reads."""
    if not model.all_probes:
        outputs = [vars(network).get("output") for network in model.networks]
        with model:
            for each in *model.ensembles, *(o for o in outputs if isinstance(o, nengo.Node)):
                nengo.Probe(each, synapse=0.01)
    return model


@contextlib.contextmanager
def _noting_errors(run: Run) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        run.errors.append(f"{type(error).__name__}: {error}".splitlines()[0])


@contextlib.contextmanager
def _surroundings(path: Path, module: types.ModuleType) -> Iterator[None]:
    plt.switch_backend("agg")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
        threadpool_limits(1),
        mock.patch("sys.argv", [str(path)]),
        mock.patch("sys.path", [str(path.parent), *sys.path]),
        mock.patch.dict(os.environ, OMP_NUM_THREADS="1"),
    ):
        nengo.rc["decoder_cache"]["path"] = str(Path(folder, "cache"))
        nengo.rc["progress"]["progress_bar"] = "none"
        main, sys.modules["__main__"] = sys.modules["__main__"], module
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def _reseed(seed: int) -> None:
    """Most examples set no seed, so both simulators are given the same chance events."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    np.random.bit_generator.randbits = random.Random(seed).getrandbits  # seeds `RandomState()`


def _timed(base: Any, options: dict[str, Any], log: list[Simulation], time_own: bool) -> Any:
    class Timed(base):
        instances: list[Any] = []  # noqa: RUF012
        is_timing = False

        def __init__(self, network: Any, *arguments: Any, **keywords: Any) -> None:
            self.cost = Simulation()
            with _own_functions_timed(network if time_own else None, self.cost):
                self.timed("build", super().__init__, network, *arguments, **options | keywords)
            self.cost.neurons = 0 if network is None else network.n_neurons
            self.connections = [] if network is None else network.all_connections
            self.instances.append(self)
            log.append(self.cost)
            _reseed(len(log))

        def timed(self, part: str, work: Callable[..., Any], *arguments: Any, **named: Any) -> None:
            self.is_timing, started, cpu = True, perf_counter(), process_time()
            try:
                work(*arguments, **named)
            finally:
                vars(self.cost)[part] += process_time() - cpu
                self.cost.elapsed += perf_counter() - started
                self.is_timing = False

        def run_steps(self, steps: int, progress_bar: Any = None) -> None:
            self.cost.steps += steps
            self.timed("run", super().run_steps, steps, progress_bar)

        def step(self) -> None:
            if self.is_timing:
                super().step()
            else:
                self.cost.steps += 1
                self.timed("run", super().step)

        def collect(self) -> None:
            weights = [self.data[connection].weights for connection in self.connections]
            self.cost.weights = [_thinned(w) for w in weights if isinstance(w, np.ndarray)]
            self.cost.probes = [_thinned(self.data[probe]) for probe in self.model.probes]

    return Timed


def _thinned(values: np.ndarray) -> np.ndarray:
    return np.array(values.ravel()[:: values.size // VALUES_KEPT + 1 | 1])


@contextlib.contextmanager
def _own_functions_timed(network: Any, cost: Simulation) -> Iterator[None]:
    """Times the functions and processes of nodes and connections, but for Nengo's and NumPy's."""

    def is_own(code: Any) -> bool:
        package = (getattr(code, "__module__", None) or "").partition(".")[0]
        return callable(code) and package not in ("nengo", "numpy")

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function, updated=())
        def call(*arguments: Any) -> Any:
            started = perf_counter()
            result = function(*arguments)
            cost.own += perf_counter() - started
            return result

        return call

    def timed_steps(make_step: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments, **named: timed(make_step(*arguments, **named))

    with contextlib.ExitStack() as stack:

        def replace(parameter: Any, obj: Any, value: Any) -> None:
            # Not by assignment, since Nengo would call the function to check it.
            stack.callback(parameter.data.__setitem__, obj, parameter.data[obj])
            parameter.data[obj] = value

        nodes, connections = (network.all_nodes, network.all_connections) if network else ([], [])
        for kind in {type(n.output) for n in nodes if isinstance(n.output, nengo.Process)}:
            if is_own(kind.make_step):
                stack.enter_context(
                    mock.patch.object(kind, "make_step", timed_steps(kind.make_step))
                )
        for node in nodes:
            if is_own(node.output):
                replace(type(node).output, node, timed(node.output))
        for conn in connections:
            if is_own(conn.function):
                info = conn.function_info._replace(function=timed(conn.function))
                replace(nengo.Connection.function_info, conn, info)
        yield
