"""How tasks check their parameters, and the parameters of the learning circuit."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError

from hpes.errors import UserError
from hpes.machine import usable_memory
from hpes.task import Params, plain
from hpes.tasks.signals import DT
from hpes.validation import Table, explain

Count = Annotated[int, Field(ge=1, le=10**9)]
Dimensions = Annotated[int, Field(ge=1, le=10_000)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Intercept = Annotated[float, Field(ge=-1, le=1)]

POPULATIONS = ("pre", "post", "error")

OPEN: Any = None
"""The default of a parameter that follows from the others, which the task then fills in."""


class Parameters(Table):
    """A task's parameters."""

    @classmethod
    def check(cls, params: Params, defaults: Params | None = None) -> Self:
        """Validates `params`, raising `UserError` with the bad key and its value."""
        optional = {key for key, field in cls.model_fields.items() if field.default is OPEN}
        # Samplers give whole numbers as floats.
        given = {
            key: int(value) if isinstance(value, float) and value.is_integer() else value
            for key, value in plain((defaults or {}) | params).items()
            if value is not OPEN or key not in optional
        }
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError(explain(error)) from None

    @classmethod
    def resolve(cls, params: Params) -> Params:
        """`params`, checked, with every default filled in."""
        return dict(cls.check(params))


class CircuitParameters(Parameters):
    """The size of the circuit, the tuning of its neurons, and how it learns."""

    neurons_per_dimension: Count = 25

    post_neurons_per_dimension: Count | None = None
    """In `post` and `error`, if not as many as in `pre`. They need only carry a vector."""

    neuron_type: Literal["LIF", "AdaptiveLIF", "PoissonLIF", "RegularLIF"] = "LIF"
    """Of every population. `populations.NEURON_TYPES` has their constants."""

    learning_rate: NonNegative | None = 1e-3
    """κ, in the paper's units."""

    supervised_rate: NonNegative | None = None
    """κS, to give in place of κ: the error depends on little else."""

    supervision_ratio: Fraction = 0.8
    """S: 1 is PES, 0 is spiking BCM."""

    control: bool = False
    """Solve for the weights by least squares instead of learning them."""

    learning_rate_decay: Annotated[float, Field(ge=1, le=1e9)] = OPEN
    initial_weight: NonNegative = OPEN
    gain_exponent: Annotated[float, Field(ge=-2, le=2)] = OPEN
    presentation_time: Annotated[float, Field(ge=2 * DT, le=1e3)] = OPEN
    pre_radius: Positive = OPEN
    post_radius: Positive = OPEN
    error_radius: Positive = OPEN
    pre_intercept_low: Intercept = OPEN
    pre_intercept_high: Intercept = OPEN
    post_intercept_low: Intercept = -1.0
    post_intercept_high: Intercept = 1.0

    @classmethod
    def check(cls, params: Params, defaults: Params | None = None) -> Self:
        if params.get("supervised_rate") is not None:
            params = {"learning_rate": None} | params
        given = super().check(params, defaults)
        if (given.learning_rate is None) == (given.supervised_rate is None):
            raise UserError(
                f"learning_rate = {given.learning_rate} and supervised_rate = "
                f"{given.supervised_rate}: give one of the two, since the second is the first "
                "times supervision_ratio"
            )
        if given.supervised_rate is not None and given.supervision_ratio == 0:
            raise UserError(
                f"supervised_rate = {given.supervised_rate:g} needs supervision_ratio above 0"
            )
        return given

    def filled(self, defaults: Params) -> Self:
        """With `defaults` for the parameters that were left open."""
        given = self.model_copy(update={k: v for k, v in defaults.items() if vars(self)[k] is OPEN})
        for name in ("pre", "post"):
            low, high = given.intercepts(name)
            if low > high or low == 1:  # at 1, the gain is infinite
                raise UserError(
                    f"{name}_intercept_low = {low:g} must be below 1, "
                    f"and no more than {name}_intercept_high = {high:g}"
                )
        return given

    def intercepts(self, name: str) -> tuple[float, float]:
        """The range for the population `pre`, or else for `post` and `error`."""
        if name == "pre":
            return self.pre_intercept_low, self.pre_intercept_high
        return self.post_intercept_low, self.post_intercept_high

    def describe_loss(self) -> str:
        return ""

    @property
    def post_size(self) -> int:
        """Neurons per dimension in `post` and in `error`."""
        return self.post_neurons_per_dimension or self.neurons_per_dimension

    @property
    def kappa(self) -> float:
        """κ, however it was given."""
        if self.supervised_rate is None:
            return self.learning_rate or 0.0
        return self.supervised_rate / self.supervision_ratio


def require_memory(needed: float, given: Parameters, *keys: str) -> None:
    """Refuses what would take more bytes than this process may use, naming the `keys` to blame."""
    if needed > (usable := usable_memory()):
        values = [f"{key} = {value:.10g}" for key in keys if (value := getattr(given, key))]
        raise UserError(
            f"{', '.join(values)} would need about {needed / 1e9:,.1f} GB of memory, "
            f"and this machine allows {usable / 1e9:,.1f} GB"
        )


def connection_bytes(n_pre: int, n_post: int) -> float:
    """Roughly the peak memory of building and running a connection, learned or solved for."""
    decoding_post = 4 * 5000 * n_post + 2 * min(n_post, 5000) ** 2
    solving = n_pre**2 + 4 * 500 * n_pre
    return 8.0 * (8 * n_pre * n_post + decoding_post + solving)
