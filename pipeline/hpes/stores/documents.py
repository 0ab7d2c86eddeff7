"""The things that stores keep, and their stored form: JSON text, which is never evaluated."""

import functools
import json
import math
from bisect import bisect_right
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from itertools import zip_longest
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints
from uuid import uuid4

from hpes.errors import UserError, check_name
from hpes.record import FINISHED, Choices, Definition, Revision, Run, State
from hpes.stores.migrations import upgrade
from hpes.task import Description, Params

FORMAT = 2
"""The version of everything in this module, and of each store's layout."""

DEFAULT_LEASE = 30.0

Stage = Literal["search", "rerank", "final", "replay"]

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)


def require_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise UserError(
            f"{what} is in format {found}, and this hpes reads up to {FORMAT}: upgrade hpes"
        )


def check_study_name(name: str) -> None:
    if "::" in check_name(name):
        raise UserError(f"the study's name {name!r} may not contain '::', which stores reserve")


class Group(NamedTuple):
    """The jobs that score one point: those of this stage, trial and label, on each of its seeds."""

    stage: Stage
    trial: int
    seeds: int
    label: str = ""

    @property
    def keys(self) -> list[Key]:
        return [Key(self.stage, self.trial, repeat, self.label) for repeat in range(self.seeds)]


@dataclass(frozen=True)
class Conclusion:
    """Which jobs make up a `Winner`."""

    winner: Group
    loss: float | None
    """The winner's, on its first objective, so that a study's status needs none of its jobs."""
    rerank: list[Group]
    comparisons: list[Group]
    edges: dict[str, str]
    front: list[Group] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    """A study without its jobs."""

    name: str
    revisions: list[Revision]
    planned: int
    lease: float = DEFAULT_LEASE
    trial_timeout: float | None = None
    code: dict[str, str] = field(default_factory=dict)
    """What a worker's code must share with the driver's, beyond the task's version."""
    conclusion: Conclusion | None = None
    """None until rescoring is over."""
    past_conclusions: list[Conclusion | None] = field(default_factory=list)
    """That of each revision before the latest."""
    description: Description = field(default_factory=Description)
    complete: bool = False
    """Whether the last driver got to the end."""
    open_ended: bool = False
    """Whether a time budget, and not `planned`, will end the search."""
    reference: str | None = None
    """Where the driver found the task, for writing configs. Nothing is ever loaded from it."""
    id: str = field(default_factory=lambda: uuid4().hex)
    """Jobs belong to an id, so that a deleted study's workers cannot touch its namesake."""

    @property
    def definition(self) -> Definition:
        return self.revisions[-1].definition

    @property
    def revision(self) -> int:
        """The index of the latest."""
        return len(self.revisions) - 1

    @functools.cached_property
    def outdated(self) -> int:
        """How many trials, counted from the first, ran on code or data that has since changed."""
        return max((each.first_trial for each in self.revisions if each.outdates), default=0)

    @functools.cached_property
    def varied(self) -> list[str]:
        """The names of the parameters that any revision varied."""
        definitions = (each.definition for each in reversed(self.revisions))
        return list(dict.fromkeys(name for each in definitions for name in each.varied))

    def revision_of(self, trial: int) -> int:
        return bisect_right(self.revisions, trial, key=lambda each: each.first_trial) - 1

    def keys_of(self, trial: int) -> list[Key]:
        seeds = self.revisions[self.revision_of(trial)].definition.seeds
        return Group("search", trial, seeds).keys

    def trials_in(self, runs: int) -> int:
        """How many whole trials the study's first runs make up."""
        trials = 0
        for revision, following in zip_longest(self.revisions, self.revisions[1:]):
            seeds = revision.definition.seeds
            own = min(runs // seeds, following.first_trial - trials if following else runs)
            trials, runs = trials + own, runs - own * seeds
        return trials

    def as_of(self, revision: int) -> Header:
        """The study as it was at the end of that revision."""
        if not 0 <= revision <= self.revision:
            raise UserError(f"{self.name!r} has revisions 0 to {self.revision}, not {revision}")
        if revision == self.revision:
            return self
        return replace(
            self,
            revisions=self.revisions[: revision + 1],
            planned=self.revisions[revision + 1].first_trial,
            conclusion=self.past_conclusions[revision],
            past_conclusions=self.past_conclusions[:revision],
        )

    def encode(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def decode(cls, name: str, text: Any) -> Header:
        try:
            fields = json.loads(text)
            require_format(fields["format"], f"the study {name!r}")
            return _typed(cls, upgrade(fields))
        except UserError:
            raise
        except _MALFORMED as error:
            raise UserError(f"the stored study {name!r} is damaged: {error!r}") from None


class Key(NamedTuple):
    """A job's identity within its study."""

    stage: Stage
    trial: int
    repeat: int = 0
    label: str = ""

    def __str__(self) -> str:
        return "/".join(map(str, self))

    @classmethod
    def parse(cls, text: Any) -> Key:
        stage, trial, repeat, label = text.split("/", 3)
        if stage not in get_args(Stage):
            raise ValueError(f"unknown stage {stage!r}")
        return cls(stage, int(trial), int(repeat), label)


@dataclass(frozen=True)
class Job:
    """One run of the objective, to be done or done."""

    key: Key
    params: Params
    """Every parameter."""
    run: Run
    derived: dict[str, float] = field(default_factory=dict)
    limits: list[float | None] = field(default_factory=list)
    """For each report of progress, the loss above which the run is stopped."""
    attempts: int = 0
    """How many workers have died holding it."""
    log: str = ""
    revision: int = 0
    """That of the study when the job was queued. A worker must know of it to run the job."""

    def queued(self) -> Job:
        return replace(self, run=Run(self.run.seed, "queued"))

    def failed(self, reason: str) -> Job:
        return replace(self, run=replace(self.run, state="failed", reason=reason))

    def encode_request(self, header: Header) -> str:
        """Fixed values that can be large are only named, since the header has them."""
        fixed = header.revisions[self.revision].definition.fixed
        large = (name for name, value in fixed.items() if _may_be_large(value))
        shared = [name for name in large if _same_text(self.params.get(name), fixed[name])]
        asked = {"params": self.params | dict.fromkeys(shared), "shared": shared}
        rest = {"derived": self.derived, "limits": self.limits, "revision": self.revision}
        return json.dumps(asked | rest | {"seed": self.run.seed})

    def encode_outcome(self) -> dict[str, str | None]:
        """Curves and matrices are kept apart: they can be large, and most readers need none."""
        if self.run.state not in FINISHED:
            return {"outcome": None, "curves": None}
        measures = self.run.measures
        curves = {name: value for name, value in measures.items() if isinstance(value, list)}
        fields = {k: v for k, v in vars(self.run).items() if k not in ("seed", "state", "worker")}
        fields["measures"] = measures | dict.fromkeys(curves)  # which keeps their order
        return {"outcome": json.dumps(fields), "curves": json.dumps(curves) if curves else None}

    def without_curves(self) -> Job:
        measures = self.run.measures
        kept = {name: value for name, value in measures.items() if not isinstance(value, list)}
        return self if kept == measures else replace(self, run=replace(self.run, measures=kept))

    @classmethod
    def decode(
        cls,
        header: Header,
        key: Key,
        state: State,
        worker: str | None,
        attempts: Any,
        request: Any,
        outcome: Any,
        log: Any = "",
        curves: Any = None,
    ) -> Job:
        """A job that cannot be read comes back as failed, so that it harms no other."""
        job = cls(key, {}, Run(0, state, worker=worker), attempts=attempts, log=str(log or ""))
        try:
            asked = json.loads(request)
            limits = [None if limit is None else float(limit) for limit in asked["limits"]]
            job = replace(
                job,
                params=dict(asked["params"]),
                derived=dict(asked["derived"]),
                limits=limits,
                revision=int(asked.get("revision", 0)),
            )
            if job.revision <= header.revision:  # or else the caller must fetch the header anew
                fixed = header.revisions[job.revision].definition.fixed
                job.params.update({name: fixed[name] for name in asked.get("shared", ())})
            given = json.loads(outcome) if state in FINISHED else {}
            measures = given.get("measures", {}) | json.loads(curves or "{}")
            given["measures"] = {name: v for name, v in measures.items() if v is not None}
            run = Run(int(asked["seed"]), state, worker=worker, **given)
            if not (isinstance(attempts, int) and 0 <= run.seed < 2**32):
                raise ValueError("its seed or its count of attempts is unusable")
            if not all(map(math.isfinite, [run.loss or 0, run.seconds or 0, *run.progress])):
                raise ValueError("a loss or a time is not finite")
            return replace(job, run=run)
        except _MALFORMED as error:
            return job.failed(f"its job document is malformed: {error!r}")


@dataclass(frozen=True)
class Claim:
    """A running job, with seconds on the store's clock."""

    job: Job
    held_for: float
    silent_for: float


@dataclass(frozen=True)
class Heartbeat:
    """A driver or a worker, as of its last heartbeat."""

    id: str
    details: dict[str, Any]
    lease: float = DEFAULT_LEASE
    silent_for: float = 0.0

    @property
    def alive(self) -> bool:
        return self.silent_for <= self.lease

    def encode(self) -> str:
        return json.dumps({"details": self.details, "lease": self.lease})

    @classmethod
    def decode(cls, id: str, text: str, silent_for: float) -> Heartbeat:
        return cls(id, silent_for=silent_for, **json.loads(text))


def _may_be_large(value: Any) -> bool:
    return isinstance(value, list | dict) or (isinstance(value, str) and len(value) > 100)


def _same_text(one: Any, other: Any) -> bool:
    return one is other or json.dumps(one) == json.dumps(other)


def _typed(kind: Any, value: Any) -> Any:
    """JSON's values as the dataclasses and named tuples that a type annotation declares."""
    arguments = get_args(kind)
    if isinstance(kind, UnionType) and value is not None:
        return _typed(
            Choices if Choices in arguments and "choices" in value else arguments[0], value
        )
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _typed(hints[name], item) for name, item in value.items()})  # type: ignore[operator]
    if get_origin(kind) is list:
        return [_typed(arguments[0], item) for item in value]
    if get_origin(kind) is dict:
        return {name: _typed(arguments[1], item) for name, item in value.items()}
    return Group(*value) if kind is Group else value
