import subprocess
import sys

SCRIPT = """
import sys, threading
import numpy as np
import hpes.engine

np.random.seed(1)
hpes.engine.warm_up()
assert np.random.rand() == np.random.RandomState(1).rand()
assert threading.active_count() == 1

import hpes, nengo
from hpes.engine.kernels.jit import cache
modules, cache.load = set(sys.modules), None
with nengo.Network() as network:
    nengo.Probe(nengo.Ensemble(30, 2), synapse=0.01)
with hpes.Simulator(network, progress_bar=False) as sim:
    sim.run(0.01)
assert set(sys.modules) == modules, set(sys.modules) - modules
"""


def test_after_warming_up_a_simulation_loads_nothing():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
