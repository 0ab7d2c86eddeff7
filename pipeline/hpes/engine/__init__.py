"""A compiled Nengo back end. It knows nothing of tasks or searches.

Nengo builds the model. `lowering` turns its operators into instructions, each a call to one of the
Numba `kernels` on blocks of memory; `optimizer` removes and reorders them; `program` runs them.
"""

from hpes.engine.export import LearnedWeights
from hpes.engine.simulator import Simulator

__all__ = ["LearnedWeights", "Simulator"]
