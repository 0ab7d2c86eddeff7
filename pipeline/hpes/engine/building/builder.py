"""Chooses the function that builds each object: ours, a quick copy of Nengo's, or a user's."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import Any

import nengo
import numpy as np
from nengo.builder import Builder, Model, Signal
from nengo.builder.connection import build_connection, build_solver, get_eval_points
from nengo.builder.ensemble import build_ensemble
from nengo.builder.operator import DotInc, Reset
from nengo.builder.processes import SimProcess, build_process
from nengo.builder.transforms import build_dense, build_no_transform, multiply
from nengo.cache import NoDecoderCache
from nengo.exceptions import SignalError
from nengo.params import FrozenObject
from nengo.transforms import NoTransform

from hpes.engine.building import substitutes
from hpes.engine.building.decoders import Queue, Request, silence
from hpes.engine.building.internals import home, signal, unchecked_signal
from hpes.engine.building.solvers import can_share
from hpes.engine.building.tuning import Curve, Tuning

type Build = Callable[..., Any]

FILTER_ORDERS = {nengo.Lowpass: 1, nengo.Alpha: 2}


@contextmanager
def quickly(model: Model, objects: Iterable[Any], threads: int) -> Iterator[Counter[str]]:
    """While this lasts, `model.build` is quick. Yields the seconds that each phase takes."""
    if type(model.builder) is not Builder or not substitutes.apply():
        yield Counter()
        return
    original, queue = model.builder, Queue(objects, threads)
    model.builder = builder = QuickBuilder(queue)
    fails_fast = nengo.rc["nengo.Simulator"].getboolean("fail_fast")
    if only_appends := home(model.add_op) == Model.__module__ and not fails_fast:
        model.add_op = model.operators.append
    try:
        yield builder.seconds
        queue.finish()
        builder.seconds["least squares"] += queue.seconds  # type: ignore[assignment]
    finally:
        queue.close()
        model.builder = original
        if only_appends:
            del model.add_op


class QuickBuilder(Builder):
    """Makes the operators and signals that Nengo's builder does, but fills weights in later.

    A user's build function may look at any weights, so all are filled in before one is called.
    """

    def __init__(self, queue: Queue) -> None:
        self.seconds: Counter[str] = Counter()
        self._queue, self._may_defer = queue, True
        self._copies = substitutes.functions()
        self._ours = {
            build_ensemble: self._ensemble,
            build_connection: self._connection,
            build_solver: self._solver,
            build_dense: self._transform,
            build_no_transform: self._transform,
            build_process: self._process,
        }
        self._chosen: dict[type, Build] = {}
        self._filters: dict[Any, tuple[str, dict[str, Signal]]] = {}

    def build(self, model: Model, obj: Any, *arguments: Any, **options: Any) -> Any:
        function = self._chosen.get(type(obj)) or self._choose(type(obj))
        # Hashing a frozen object is slow, and Nengo never marks one as built.
        if not isinstance(obj, FrozenObject) and model.has_built(obj):
            function = Builder.build  # which warns
        return function(model, obj, *arguments, **options)

    def _choose(self, kind: type) -> Build:
        function: Any = next((self.builders[k] for k in kind.__mro__ if k in self.builders), None)
        if home(function).startswith(("nengo.builder.", "hpes.")):
            function = self._ours.get(function) or self._copies.get(function, function)
        else:
            function = self._users
        self._chosen[kind] = function
        return function

    def _users(self, *arguments: Any, **options: Any) -> Any:
        self._queue.finish()
        could_defer, self._may_defer = self._may_defer, False
        try:
            return Builder.build(*arguments, **options)
        finally:
            self._may_defer = could_defer

    def _ensemble(self, model: Model, ensemble: nengo.Ensemble) -> None:
        started, solving = perf_counter(), self._queue.seconds
        self._copies[build_ensemble](model, ensemble)
        self._spent("ensembles", started + self._queue.seconds - solving)

    def _connection(self, model: Model, connection: nengo.Connection) -> None:
        self._copies[build_connection](model, connection)
        self._queue.note_built(connection)

    def _solver(self, model: Model, solver: Any, connection: Any, rng: Any) -> Any:
        pre, started = connection.pre_obj, perf_counter()
        is_cached = model.seeded[connection] and type(model.decoder_cache) is not NoDecoderCache
        curve = Curve.of(pre.neuron_type)
        if is_cached or curve is None or not can_share(connection.solver, pre.n_neurons):
            solved = self._copies[build_solver](model, solver, connection, rng)
            self._spent("other solvers", started)
            return solved
        points = self._copies[get_eval_points](model, connection, rng)
        request = Request(connection, substitutes.targets(connection, points))
        self._spent("target functions", started)
        built = model.params[pre]
        tuning = partial(Tuning, curve, built.encoders, pre.radius, built.gain, built.bias)
        if not np.isfinite(request.targets).all():  # the solver raises its own error
            if not (rates := tuning().rates(points)).any():
                raise silence(connection)
            connection.solver(rates, request.targets)
        self._queue.add(request, points, tuning)
        kind = type(connection.transform)
        if self._may_defer and (self._chosen.get(kind) or self._choose(kind)) == self._transform:
            return points, request, request.info
        decoders: list[np.ndarray] = []
        request.deliver = decoders.append
        self._queue.finish()
        return points, decoders[0], request.info

    def _transform(
        self,
        model: Model,
        transform: Any,
        source: Signal,
        decoders: Any = None,
        encoders: Any = None,
        rng: Any = np.random,
    ) -> Any:
        is_identity = isinstance(transform, NoTransform)
        if not isinstance(decoders, Request):
            nengos = self._copies[build_no_transform if is_identity else build_dense]
            return nengos(model, transform, source, decoders, encoders, rng)
        size = transform.size_out
        name = f"Dense(shape={size, size})" if is_identity else str(transform)
        factors = [] if is_identity else [transform.sample(rng=rng).astype(np.float64)]
        if encoders is not None:
            factors.append(encoders.T)
            size = len(encoders.T)
        values = np.zeros((size, source.size))

        def fill(product: np.ndarray) -> None:
            for factor in factors:
                product = multiply(factor, product)
            if np.count_nonzero(np.isnan(product)):
                raise SignalError(f"{weights!r} contains NaNs.")
            values[...] = product

        decoders.deliver = fill
        weights = unchecked_signal(values, f"{name}.weights", readonly=True)
        weighted = signal(shape=size, name=f"{name}.weighted")
        model.add_op(Reset(weighted))
        tag = f"{name}.apply_weights"
        model.add_op(DotInc(weights, source, weighted, reshape=size == 1, tag=tag))
        return weighted, weights

    def _process(self, model: Model, process: Any, *arguments: Any, **options: Any) -> Any:
        """Nengo discretises a synapse for each connection, only to learn the size of its state."""
        order = FILTER_ORDERS.get(type(process))
        if not (order and len(arguments) == 1 and options.keys() == {"mode"} and process.den[0]):
            return self._copies[build_process](model, process, *arguments, **options)
        if (key := (order, repr(process.tau))) not in self._filters:
            self._filters[key] = str(process), model.sig[process]
        (name, signals), (source,) = self._filters[key], arguments
        filtered = signal(shape=source.shape, name=f"{source.name}.{name}")
        state = signals["_state_X"] = signal(shape=(order, *source.shape))
        ports = source, filtered, model.time
        model.add_op(SimProcess(process, *ports, options["mode"], {"X": state}, tag=name))
        return filtered

    def _spent(self, phase: str, since: float) -> None:
        self.seconds[phase] += perf_counter() - since  # type: ignore[assignment]
