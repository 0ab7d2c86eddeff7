"""`hpes.Simulator`, a compiled stand-in for `nengo.Simulator`."""

import operator
from functools import cached_property
from typing import Any, Self

import nengo
import numpy as np
from nengo.builder import Model
from nengo.exceptions import SimulatorClosed, ValidationError
from nengo.utils.graphs import toposort
from nengo.utils.numpy import maxint
from nengo.utils.simulator import operator_dependency_graph
from numpy.typing import DTypeLike

from hpes.engine.building import Origins, build, new_model
from hpes.engine.files import checkpoints
from hpes.engine.files.archives import Arrays, StrPath
from hpes.engine.files.snapshots import Snapshots, owner_of
from hpes.engine.files.weights import LearnedWeights, export
from hpes.engine.progress import tracked
from hpes.engine.running.explanation import Explanation, explain
from hpes.engine.running.probes import Data
from hpes.engine.running.program import Program
from hpes.engine.running.runner import Runner
from hpes.errors import UserError


class Simulator(nengo.Simulator):
    """Runs a Nengo model in compiled code. It takes the arguments of `nengo.Simulator`.

    Args:
        optimize: False keeps `signals` up to date, as Nengo does, and is slower.
        dtype: The precision of the weight matrices that neurons drive. All else is float64.
            With "float64", spikes match `nengo.Simulator` one for one.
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
    ) -> None:
        self.closed = True
        if dtype not in ("float32", "float64", np.float32, np.float64):
            message = f'Must be "float32" or "float64" (got {dtype!r})'
            raise ValidationError(message, attr="dtype", obj=self)
        self.progress_bar, self.optimize, self.dtype = progress_bar, optimize, np.dtype(dtype)
        self.model = model or new_model(network, dt)
        self._origins = Origins() if network is None else build(self.model, network, progress_bar)
        self.dg = operator_dependency_graph(self.model.operators)
        self._step_order = [op for op in toposort(self.dg) if hasattr(op, "make_step")]
        if seed is None:
            own_seed = None if network is None else network.seed
            # From the global generator, as in Nengo, so that `np.random.seed` fixes it.
            seed = np.random.randint(maxint) if own_seed is None else own_seed + 1  # noqa: NPY002
        self._program = Program(self.model, self._step_order, self.dg, self.dtype, not optimize)
        self.signals: Any = self._program.signals
        self.data = Data(self.model.params, self._program.recordings)
        self.seed, self.closed = seed, False
        self._start({})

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
        for recording in self.data.recordings.values():
            recording.clear()

    def step(self) -> None:
        self._refuse_closed()
        self._runner.run(1)

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        self._refuse_closed()
        steps = operator.index(steps)
        bar = self.progress_bar if progress_bar is None else progress_bar
        with tracked(bar, "Simulating", "Simulation", steps) as advance:
            self._runner.run(steps, advance)

    def explain(self) -> Explanation:
        """Says what runs in Python, why, and what it has cost."""
        return explain(self._runner, self._origins)

    def export(self, connection: nengo.Connection) -> LearnedWeights:
        """The connection's weights as they are now, to save or to use in another network."""
        return export(self.model, self._program.signals, connection)

    def save_checkpoint(self, path: StrPath) -> None:
        """Saves the state of the simulation, with what the probes hold, as a NumPy `.npz` file."""
        if not self._origins.paths:
            raise UserError("A checkpoint needs a simulator that was given a network to build")
        checkpoints.save(path, self.model, self._origins, self._settings(), self._state())

    @classmethod
    def from_checkpoint(
        cls, path: StrPath, network: nengo.Network, progress_bar: Any = True
    ) -> Self:
        """A simulator that carries on exactly where the saved one was.

        `network` must be made as the saved one was, but for its probes and its nodes' outputs. If
        it has no seed, it gets the one that Nengo drew then.
        """
        saved = checkpoints.Checkpoint.load(path)
        model = new_model(network, saved.settings["dt"])
        if network.seed is None:
            model.seeds[network] = saved.network_seed
        sim = cls(network, model=model, progress_bar=progress_bar, **saved.settings)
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
        self._program.start(self.rng, seeds)
        self._runner = Runner(self._program)

    def _refuse_closed(self) -> None:
        if self.closed:
            raise SimulatorClosed("Simulator cannot run because it is closed.")

    def _settings(self) -> dict[str, Any]:
        precision = {"dtype": self.dtype.name, "optimize": bool(self.optimize)}
        return {"dt": self.dt, "seed": int(self.seed)} | precision

    @cached_property
    def _snapshots(self) -> Snapshots:
        return Snapshots(self.model.operators, self._origins)

    def _state(self) -> Arrays:
        self._runner.finish_step()
        return self._snapshots.take(self._program)

    def _restore(self, state: Arrays) -> list[str]:
        self._start(self._snapshots.seeds(state))
        return self._snapshots.restore(self._program, state)
