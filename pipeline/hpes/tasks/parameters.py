"""How tasks check their parameters, and the parameters that every learning task has."""

from difflib import get_close_matches
from typing import Annotated, Any, Self

import psutil
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hpes.errors import UserError
from hpes.task import Params

Count = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=1, le=1e9)]
GainExponent = Annotated[float, Field(ge=-2, le=2)]
Intercept = Annotated[float, Field(ge=-1, le=1)]


class Parameters(BaseModel):
    """A task's parameters. Types are strict, so that `true` is never taken for a number."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @classmethod
    def check(cls, params: Params) -> Self:
        """Validates `params`, raising `UserError` with each bad key and its value."""
        plain = {key: _plain(value) for key, value in params.items()}
        try:
            return cls.model_validate(plain)
        except ValidationError as error:
            raise UserError("; ".join(cls._explain(e) for e in error.errors())) from None

    @classmethod
    def resolve(cls, params: Params) -> Params:
        """`params`, checked, with every default filled in."""
        return cls.check(params).model_dump()

    @classmethod
    def _explain(cls, error: Any) -> str:
        key = str(error["loc"][0])
        given = f"{key} = {error['input']!r}"
        if error["type"] != "extra_forbidden":
            return f"{given}: {error['msg'].removeprefix('Input ')}"
        if nearest := get_close_matches(key.lower(), cls.model_fields, n=1):
            return f"{given}: unknown parameter. Did you mean {nearest[0]}?"
        return f"{given}: unknown parameter. The task takes {', '.join(cls.model_fields)}"


def _plain(value: Any) -> Any:
    """NumPy's scalars and whole floats, as samplers produce them, count as Python's numbers."""
    value = value.item() if getattr(value, "shape", None) == () else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Learning(Parameters):
    """The size of a network and how it learns."""

    neurons_per_dimension: Count = 25

    post_neurons_per_dimension: Count | None = None
    """In `post` and `error`, if not as many as in `pre`. They need only carry a vector."""

    post_intercept_low: Intercept = -1.0
    post_intercept_high: Intercept = 1.0

    learning_rate: NonNegative | None = 1e-3
    """κ, in the paper's units."""

    supervised_rate: NonNegative | None = None
    """κS, to give in place of κ: the error depends on little else."""

    supervision_ratio: Fraction = 0.8
    """S: 1 is PES, 0 is spiking BCM."""

    control: bool = False
    """Solve for the weights by least squares instead of learning them."""

    @classmethod
    def check(cls, params: Params) -> Self:
        if params.get("supervised_rate") is not None:
            params = {"learning_rate": None} | params
        given = super().check(params)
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
        require_ordered("post_intercept", *given.post_intercepts)
        return given

    @property
    def post_size(self) -> int:
        """Neurons per dimension in `post` and in `error`."""
        return self.post_neurons_per_dimension or self.neurons_per_dimension

    @property
    def post_intercepts(self) -> tuple[float, float]:
        return self.post_intercept_low, self.post_intercept_high

    def name_size(self) -> str:
        """The keys and values that set the number of neurons."""
        keys = ("neurons_per_dimension", "post_neurons_per_dimension")
        return ", ".join(f"{key} = {value}" for key in keys if (value := getattr(self, key)))

    @property
    def kappa(self) -> float:
        """κ, however it was given."""
        if self.supervised_rate is None:
            return self.learning_rate or 0.0
        return self.supervised_rate / self.supervision_ratio

    @classmethod
    def comparisons(cls, params: Params) -> dict[str, Params]:
        """The control, and PES with the same rate of supervised learning."""
        given = cls.check(params)
        changes: dict[str, Params] = {"control": {"control": True}}
        if 0 < given.supervision_ratio < 1:
            same_rate = {"learning_rate": given.kappa * given.supervision_ratio}
            changes["S = 1 at the same κS"] = {
                "supervision_ratio": 1.0,
                **(same_rate if given.supervised_rate is None else {}),
            }
        whole = given.model_dump()
        return {} if given.control else {label: whole | new for label, new in changes.items()}

    @classmethod
    def derived(cls, params: Params) -> dict[str, float]:
        """κS, the rate of the supervised term; or κ, if κS was given."""
        given = cls.check(params)
        if given.supervised_rate is not None:
            return {"κ": given.kappa}
        return {"κS": given.kappa * given.supervision_ratio}


def require_ordered(name: str, low: float, high: float) -> None:
    """Refuses a range of intercepts that is reversed or holds only 1, where gain is infinite."""
    if low > high or low == 1:
        raise UserError(
            f"{name}_low = {low:g} must be below 1, and no more than {name}_high = {high:g}"
        )


def require_memory(needed: float, cause: str) -> None:
    """Refuses what would take more bytes than this machine has. `cause` names keys and values."""
    total = psutil.virtual_memory().total
    if needed > total:
        raise UserError(
            f"{cause} would need about {needed / 1e9:,.0f} GB of memory, "
            f"and this machine has {total / 1e9:,.0f} GB"
        )


def network_bytes(n_pre: int, n_post: int) -> float:
    """Roughly the peak memory of building and running a connection, learned or solved for."""
    decoding_post = 4 * 5000 * n_post + 2 * min(n_post, 5000) ** 2
    solving = n_pre**2 + 4 * 500 * n_pre
    return 8.0 * (8 * n_pre * n_post + decoding_post + solving)
