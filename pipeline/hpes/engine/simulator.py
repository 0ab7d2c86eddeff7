"""`hpes.Simulator`, a compiled stand-in for `nengo.Simulator`."""

from typing import Any

import nengo
import numpy as np
from nengo.builder import Model
from nengo.exceptions import SimulatorClosed, ValidationError
from nengo.utils.graphs import toposort
from nengo.utils.numpy import maxint
from nengo.utils.progress import Progress, ProgressTracker
from nengo.utils.simulator import operator_dependency_graph

from hpes.engine.probes import Data
from hpes.engine.program import Program
from hpes.engine.runner import Runner

DTYPES = ("float32", "float64")


class Simulator(nengo.Simulator):
    def __init__(
        self,
        network: nengo.Network | None,
        dt: float = 0.001,
        seed: int | None = None,
        model: Model | None = None,
        progress_bar: Any = True,
        optimize: bool = True,
        dtype: str = "float32",
    ) -> None:
        self.closed = True
        self.progress_bar, self.optimize, self.dtype = progress_bar, optimize, np.dtype(dtype)
        self.model = model or Model(dt=float(dt), label=f"{network}, dt={dt:f}")
        if network is not None:
            self.model.build(network)
        self.dg = operator_dependency_graph(self.model.operators)
        self._step_order = [op for op in toposort(self.dg) if hasattr(op, "make_step")]
        if seed is None:
            has_seed = network is not None and network.seed is not None
            seed = network.seed + 1 if has_seed else np.random.randint(maxint)
        self.closed = False
        self.reset(seed)

    @property
    def n_steps(self) -> int:
        return self._runner.n_steps

    @property
    def time(self) -> float:
        return self.n_steps * self.dt

    def reset(self, seed: int | None = None) -> None:
        if seed is not None:
            self.seed = seed
        self.rng = np.random.RandomState(self.seed)
        program = Program(
            self.model, self._step_order, self.dg, self.rng, self.dtype, not self.optimize
        )
        self._runner, self.signals = Runner(program), program.signals
        self.data = Data(self.model.params, program.recordings)

    def clear_probes(self) -> None:
        for recording in self.data.recordings.values():
            recording.clear()

    def step(self) -> None:
        self._runner.run(1)

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        self._runner.run(steps)
