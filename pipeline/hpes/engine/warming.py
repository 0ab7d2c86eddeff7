"""Pays for a first simulation's imports and kernels ahead of time."""

from functools import cache

import nengo
import numpy as np
from nengo.cache import NoDecoderCache

from hpes.engine.building import new_model
from hpes.engine.kernels.jit.kernel import load_cached
from hpes.engine.simulator import Simulator
from hpes.rule import HPES


@cache
def warm_up() -> None:
    """Loads every cached kernel, and compiles those that a usual learning network lacks.

    Call it before forking, so that no child repeats the work. It leaves no thread running, and
    NumPy's global generator as it was.
    """
    load_cached()
    state = np.random.get_state()  # noqa: NPY002
    with nengo.Network(seed=0) as network:
        pre, post = nengo.Ensemble(20, 2), nengo.Ensemble(20, 2)
        nengo.Connection(nengo.Node(np.sin), pre[0])
        nengo.Connection(nengo.Node(nengo.processes.WhiteSignal(0.1, high=20)), pre[1])
        solver = nengo.solvers.LstsqL2(weights=True)
        learned = nengo.Connection(pre, post, solver=solver, learning_rule_type=HPES())
        nengo.Connection(post, learned.learning_rule)
        nengo.Probe(post, synapse=0.01)
    model = new_model(network, dt=0.001)
    model.decoder_cache = NoDecoderCache()  # a hit would leave the solver's imports undone
    with Simulator(network, model=model, progress_bar=False) as sim:
        sim.run_steps(2)
    np.random.set_state(state)  # noqa: NPY002
