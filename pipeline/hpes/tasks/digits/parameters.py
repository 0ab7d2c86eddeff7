"""The parameters of learning digits."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from hpes.tasks.digits import mnist
from hpes.tasks.parameters import (
    CircuitParameters,
    Count,
    Fraction,
    Intercept,
    NonNegative,
    Positive,
    connection_bytes,
    require_memory,
)
from hpes.tasks.signals import DT

DIMENSIONS = 50
CLASSES = 10


class DigitParameters(CircuitParameters):
    """κ and S default to the paper's."""

    mnist: str | None = None
    """The folder that holds MNIST. Without one, scikit-learn's small digits are used."""

    test: bool = False
    passes: Annotated[float, Field(gt=0, le=1000)] = 1.0
    scored_digits: Count = 10_000
    """At most this many digits are scored in each of validation and test."""

    presentation_time: Annotated[float, Field(ge=2 * DT, le=10)] = 0.05
    learning_rate: NonNegative | None = 2.3790e-3
    supervision_ratio: Fraction = 0.7252
    learning_rate_decay: Annotated[float, Field(ge=1, le=1e9)] = 10.0
    initial_weight: NonNegative = 1e-4
    gain_exponent: Annotated[float, Field(ge=-2, le=2)] = 1.0
    pre_radius: Positive = 1.0
    post_radius: Positive = 1.0
    error_radius: Positive = 0.5
    pre_intercept_low: Intercept = 0.07
    pre_intercept_high: Intercept = 0.14

    def complete(self) -> Self:
        if self.mnist is not None:
            mnist.verify(Path(self.mnist))
        return self.filled({})

    def require_memory(self) -> None:
        sizes = self.neurons_per_dimension * DIMENSIONS, self.post_size * CLASSES
        inputs = 60_000 * self.passes * (DIMENSIONS + CLASSES)
        outputs = 10_000 * self.presentation_time / DT * CLASSES
        keys = "neurons_per_dimension", "post_neurons_per_dimension", "passes", "presentation_time"
        require_memory(connection_bytes(*sizes) + 24 * (inputs + outputs), self, *keys)

    def describe_loss(self) -> str:
        return "the share of validation digits that are wrong"
