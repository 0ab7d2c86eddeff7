"""`hpes.Simulator`, a compiled stand-in for `nengo.Simulator`."""

import gc
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import nengo
import numpy as np
from nengo.builder import Model
from nengo.exceptions import SimulatorClosed, ValidationError
from nengo.utils.numpy import is_integer, maxint
from nengo.utils.simulator import operator_dependency_graph
from numpy.typing import DTypeLike

from hpes.engine.building import Origins, build, new_model
from hpes.engine.progress import tracked
from hpes.engine.running.probes import Data
from hpes.engine.running.program import Program
from hpes.engine.running.runner import Runner
from hpes.errors import UserError
from hpes.machine import default_threads
lazy from hpes.engine.files import checkpoints
lazy from hpes.engine.files.archives import Arrays, StrPath
lazy from hpes.engine.files.snapshots import Snapshots, owner_of
lazy from hpes.engine.files.weights import LearnedWeights, export
lazy from hpes.engine.running.explanation import Explanation, explain

_CLOSED = "Simulator cannot run because it is closed."


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all that a build makes is kept, and Python would search it for garbage many times."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


class Simulator(nengo.Simulator):
    """Runs a Nengo model in compiled code, in place of `nengo.Simulator`.

    Args:
        network: The network to build. None runs `model` as it is.
        dt: The length of a step, in seconds.
        seed: Seeds the noise that has no seed of its own. By default it follows the network's.
        model: A `nengo.builder.Model` to build into.
        progress_bar: True, False or a `nengo.utils.progress.ProgressBar`.
        optimize: False keeps all of `signals` up to date, as Nengo does, and is slower.
        dtype: The precision of large weight matrices. All else is float64. With "float64", spikes
            match `nengo.Simulator` one for one.
        threads: The most threads to build and step with; a small model uses one. By default, the
            environment variable `HPES_THREADS`, or else all cores. It never changes a result.

    Example:
        >>> with nengo.Network(seed=0) as network:
        ...     ensemble = nengo.Ensemble(100, 1)
        ...     nengo.Connection(nengo.Node(0.5), ensemble)
        ...     probe = nengo.Probe(ensemble, synapse=0.01)
        >>> with hpes.Simulator(network, progress_bar=False) as sim:
        ...     sim.run(1)
        >>> sim.data[probe].shape
        (1000, 1)
    """

    def __init__(
        self,
        network: nengo.Network | None,
        dt: float = 0.001,
        seed: int | None = None,
        model: Model | None = None,
        progress_bar: Any = True,
        optimize: bool = True,
        dtype: DTypeLike = "float32",
        threads: int | None = None,
    ) -> None:
        self.closed = True
        if dtype not in ("float32", "float64", np.float32, np.float64):
            message = f'Must be "float32" or "float64" (got {dtype!r})'
            raise ValidationError(message, attr="dtype", obj=self)
        if threads is not None and not (is_integer(threads) and threads >= 1):
            message = f"Must be a whole number, at least 1 (got {threads!r})"
            raise ValidationError(message, attr="threads", obj=self)
        self.progress_bar, self.optimize, self.dtype = progress_bar, optimize, np.dtype(dtype)
        self.threads = int(threads or default_threads())
        self.model = model or new_model(network, dt)
        with _collector_paused():
            self._origins = Origins()
            if network is not None:
                self._origins = build(self.model, network, progress_bar, self.threads)
            self._program = Program(self.model, self.dtype, not optimize, self.threads)
        if seed is None:
            own_seed = None if network is None else network.seed
            # From the global generator, as in Nengo, so that `np.random.seed` fixes it.
            seed = np.random.randint(maxint) if own_seed is None else own_seed + 1  # noqa: NPY002
        self._runner = Runner(self._program)
        self.signals: Any = self._runner.signals
        self.data = Data(self.model.params, self._program.recordings)
        self.seed, self.closed = seed, False
        self._start({})

    @cached_property
    def dg(self) -> Any:
        return operator_dependency_graph(self.model.operators)

    @property
    def step_order(self) -> list[Any]:
        return self._program.order

    @property
    def n_steps(self) -> int:
        return self._runner.n_steps

    @property
    def time(self) -> float:
        return self.n_steps * self.dt

    def reset(self, seed: int | None = None) -> None:
        if self.closed:
            raise SimulatorClosed("Cannot reset closed Simulator.")
        self._runner.refuse_reentry()
        if seed is not None:
            self.seed = seed
        self._start({})

    def clear_probes(self) -> None:
        self._runner.clear_probes()

    def step(self) -> None:
        if self.closed:
            raise SimulatorClosed(_CLOSED)
        self._runner.run(1)

    def run(self, time_in_seconds: float, progress_bar: Any = None) -> None:
        steps = round(float(time_in_seconds) / self.model.dt)
        if steps > 0:
            self.run_steps(steps, progress_bar)
        else:
            super().run(time_in_seconds, progress_bar)  # which warns or refuses

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        if self.closed:
            raise SimulatorClosed(_CLOSED)
        steps = operator.index(steps)
        if bar := self.progress_bar if progress_bar is None else progress_bar:
            with tracked(bar, "Simulating", "Simulation", steps) as advance:
                self._runner.run(steps, advance)
        else:
            self._runner.run(steps)

    def explain(self) -> Explanation:
        """Says where the time of the build and of a step went, and what runs in Python and why.

        Example:
            >>> print(sim.explain())
        """
        return explain(self._runner, self._origins)

    def export(self, connection: nengo.Connection) -> LearnedWeights:
        """The connection's weights as they are now, to save or to use in another network.

        Args:
            connection: A connection of the simulated network, with dense weights.

        Example:
            >>> sim.export(learned).save("weights.npz")
        """
        return export(self.model, self._runner.signals, connection)

    def save_checkpoint(self, path: StrPath) -> None:
        """Saves the state of the simulation, with what the probes hold, as a NumPy `.npz` file.

        Args:
            path: Where to write it. A file that is there is replaced once the new one is whole.

        Example:
            >>> sim.save_checkpoint("learned.npz")
        """
        if not self._origins.paths:
            raise UserError("A checkpoint needs a simulator that was given a network to build")
        checkpoints.save(path, self.model, self._origins, self._settings(), self._state())

    @classmethod
    def from_checkpoint(
        cls,
        path: StrPath,
        network: nengo.Network,
        progress_bar: Any = True,
        threads: int | None = None,
    ) -> Self:
        """A simulator that carries on exactly where the saved one was.

        Args:
            path: A file that `save_checkpoint` wrote.
            network: Made as the saved one was, but for its probes and its nodes' outputs. If it has
                no seed, it gets the one that Nengo drew then.
            progress_bar: As for a new simulator.
            threads: As for a new simulator.

        Example:
            >>> with hpes.Simulator.from_checkpoint("learned.npz", network) as sim:
            ...     sim.run(1)
        """
        saved = checkpoints.Checkpoint.load(path)
        model = new_model(network, saved.settings["dt"])
        if network.seed is None:
            model.seeds[network] = saved.network_seed
        sim = cls(
            network, model=model, progress_bar=progress_bar, threads=threads, **saved.settings
        )
        try:
            changed = saved.match(model, sim._origins)
            for name in sim._restore(saved.state):
                if owner_of(name) not in changed:
                    raise saved.refusal(f"Its probes now need {name}, which was not kept then")
        except UserError:
            sim.close()
            raise
        return sim

    def __getstate__(self) -> dict[str, Any]:
        arguments = self._settings() | {"model": self.model, "progress_bar": self.progress_bar}
        return {
            "arguments": arguments,
            "origins": self._origins,
            "state": self._state(),
            "closed": self.closed,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Simulator.__init__(self, None, **state["arguments"])
        self._origins = state["origins"]
        self._restore(state["state"])
        if state["closed"]:
            self.close()

    def _start(self, seeds: dict[Any, int]) -> None:
        self.rng = np.random.RandomState(self.seed)
        self._runner.start(self.rng, seeds)

    def _settings(self) -> dict[str, Any]:
        precision = {"dtype": self.dtype.name, "optimize": bool(self.optimize)}
        return {"dt": self.dt, "seed": int(self.seed)} | precision

    @cached_property
    def _snapshots(self) -> Snapshots:
        return Snapshots(self.model.operators, self._origins)

    def _state(self) -> Arrays:
        self._runner.settle()
        return self._snapshots.take(self._program)

    def _restore(self, state: Arrays) -> list[str]:
        self._start(self._snapshots.seeds(state))
        return self._snapshots.restore(self._program, state)
