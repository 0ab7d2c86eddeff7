"""Classifying handwritten digits by learning online in spiking neurons (Table 3).

The network learns the training digits and is scored on the validation digits. Only with
`test = true` does it then meet the test digits, so no search sees them.
"""

from hpes.tasks.digits.parameters import DigitParameters
from hpes.tasks.learning import LearningObjective
lazy from hpes.engine import LearnedWeights
lazy from hpes.tasks.digits.model import DigitCircuit


def _circuit(given: DigitParameters, seed: int, weights: LearnedWeights | None) -> DigitCircuit:
    return DigitCircuit(given, seed, weights)


DIGITS = LearningObjective(
    DigitParameters, DigitParameters.complete, DigitParameters.require_memory, _circuit
).task("digits", "1")
