"""A model of your own. Change `function`, then run: hpes search my_model.toml"""

import numpy as np

import hpes


def function(x: np.ndarray) -> list[float]:
    """What the network must learn. `x` is a point in the unit ball."""
    return [x[0] * x[1], np.sin(2 * x[0])]


# This supplies the network, a least-squares control and tests on held-out inputs.
objective = hpes.function_task(function, dimensions=2)

# For a network of your own, write the objective yourself instead:
#
#     def objective(params: dict, seed: int) -> float:
#         with hpes.Simulator(my_network(params, seed)) as sim:
#             sim.run(10)
#         return my_error(sim)
