"""Builds a network as Nengo does, but sooner, and notes which object each operator came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import nengo
import numpy as np
from nengo.builder import Model, Operator
from nengo.solvers import LstsqL2

from hpes.engine.building.builder import quickly
from hpes.engine.building.solvers import Batch, System, can_share
from hpes.engine.building.tuning import Curve, Tuning
from hpes.engine.progress import tracked

OBJECT_LISTS = ("ensembles", "nodes", "connections", "probes")


@dataclass
class Origins:
    """Names for a model's parts that stay the same each time that its network is made."""

    paths: dict[Any, str] = field(default_factory=dict)
    """Each object's place in the network, such as `networks[0].ensembles[2]`."""
    owners: dict[Operator, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """Where the time of the build went, by the clock."""

    def describe(self, obj: Any) -> str:
        return f"{obj} ({self.paths[obj]})"


def new_model(network: nengo.Network | None, dt: float) -> Model:
    """It has no decoder cache: that is a lock to wait for and a disk to fill, and saves little."""
    return Model(dt=float(dt), label=f"{network}, dt={dt:f}")


def build(model: Model, network: nengo.Network, progress_bar: Any, threads: int = 1) -> Origins:
    """Builds what Nengo would, whatever the number of threads."""
    started = perf_counter()
    origins = Origins(dict(_paths(network, "")))
    claimed = len(model.operators)

    def after_each(obj: Any) -> None:
        nonlocal claimed
        if isinstance(obj, nengo.base.NengoObject) and obj in origins.paths:
            origins.owners |= dict.fromkeys(model.operators[claimed:], obj)
            claimed = len(model.operators)
            advance(1)

    with tracked(progress_bar, "Building", "Build", len(origins.paths)) as advance:
        model.build_callback = after_each
        try:
            with quickly(model, origins.paths, threads) as phases:
                model.build(network)
        finally:
            model.build_callback = None
    rest = perf_counter() - started - sum(phases.values())
    origins.seconds = {**phases, "other objects": rest}
    return origins


def solve_decoders(
    ensemble: nengo.Ensemble, points: np.ndarray, targets: np.ndarray, reg: float = 0.1
) -> np.ndarray:
    """What `nengo.solvers.LstsqL2(reg=reg)` gives, a row for each dimension of the targets.

    It needs no simulator, and memory for only half a matrix of neurons by neurons.

    Args:
        ensemble: Has a seed of its own, and one of Nengo's neuron types.
        points: The values that the ensemble represents, a row for each.
        targets: What to decode at each point, a row for each.
        reg: The noise that the decoders expect, as a share of the highest rate.
    """
    if ensemble.seed is None or (curve := Curve.of(ensemble.neuron_type)) is None:
        raise ValueError(f"{ensemble} needs a seed of its own, and one of Nengo's neuron types")
    if points.shape[1:] != (ensemble.dimensions,) or targets.shape[:-1] != (len(points),):
        raise ValueError(f"{points.shape} points and {targets.shape} targets do not fit {ensemble}")
    if not (targets.size and np.isfinite(points).all() and np.isfinite(targets).all()):
        raise ValueError(f"The points and targets for {ensemble} must be finite, and not empty")
    if not can_share(solver := LstsqL2(reg=reg), ensemble.n_neurons):
        raise ValueError(f"reg={reg} is too small for {ensemble.n_neurons} neurons")
    model = Model()
    model.seeds[ensemble] = ensemble.seed
    with quickly(model, [], threads=1):
        model.build(ensemble)
    built = model.params[ensemble]
    tuning = Tuning(curve, built.encoders, ensemble.radius, built.gain, built.bias)
    (batch := Batch([System(solver, tuning, points, targets)])).solve()
    if (solution := next(batch.solutions())) is None:
        raise ValueError(f"no neuron of {ensemble.label} fires: lower its intercepts or its radius")
    return solution[0].copy()


def _paths(network: nengo.Network, prefix: str) -> Iterator[tuple[Any, str]]:
    for kind in OBJECT_LISTS:
        for index, obj in enumerate(getattr(network, kind)):
            yield obj, f"{prefix}{kind}[{index}]"
    for index, subnetwork in enumerate(network.networks):
        yield from _paths(subnetwork, f"{prefix}networks[{index}].")
