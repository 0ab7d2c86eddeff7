"""A compiled Nengo back end. It knows nothing of tasks or searches.

`building` turns a network into Nengo's operators, and `compiling` turns those into calls to the
Numba `kernels`. `running` advances them, and `files` holds checkpoints and learned weights.
"""

lazy from hpes.engine.files.weights import LearnedWeights
lazy from hpes.engine.simulator import Simulator
lazy from hpes.engine.warming import warm_up

__all__ = ["LearnedWeights", "Simulator", "warm_up"]
