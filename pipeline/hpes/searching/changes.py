"""Whether a study's code, data or libraries have changed since its trials ran.

Files are compared with the study's journal. All else, such as a value in memory or an upgraded
library, is judged by running stored runs again.
"""

import contextlib
import logging
import math
import socket
import statistics
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from hpes.goal import Goal
from hpes.provenance.inputs import Inputs, SourceFile, digest, read_data, read_source
from hpes.provenance.libraries import version_of
from hpes.provenance.memory import CODE, PYTHON
from hpes.record import Run
from hpes.stores.documents import Header, Job
from hpes.wording import count
from hpes.workers.evaluating import Reply
from hpes.workers.loading import Model

logger = logging.getLogger(__name__)

type Rerun = Callable[[Sequence[Job]], Generator[Reply]]


@dataclass(frozen=True)
class _Effort:
    """How many stored runs are run again: as many as fit into the seconds, within these counts."""

    seconds: float
    fewest: int
    most: int


_ROUTINE = _Effort(seconds=1, fewest=1, most=8)
_THOROUGH = _Effort(seconds=10, fewest=3, most=300)

LONGEST_ROUTINE_SECONDS = 30
"""A run that took longer is run again only if something points to a change."""

ROUNDING = 1e-6
OTHER_MACHINE = 0.05
"""Relative differences that count as none. Another processor's rounding can move spikes."""

REPEATS = 3
DEVIATIONS = 20
"""An objective that is not repeatable has changed if a stored result is this far from new ones."""


def changed_inputs(
    stored: Header,
    goal: Goal,
    recorded: Inputs,
    jobs: Sequence[Job],
    model: Model,
    rerun: Rerun,
    local: bool,
) -> list[str]:
    """A phrase for each change that bears on results.

    `goal` is the one to go on with, and `jobs` are the finished ones that are not outdated. `local`
    is false if this machine leaves all trials to workers.
    """
    name, now = model.task.name, model.task.version
    if (was := model.declared_version(stored.definition.task_version)) != now:
        return [f"the version of {name} was {was or 'not set'} and is now {now or 'not set'}"]
    present, missing = _files_now(recorded, model)
    functions, values = _changes_in_memory(recorded.memory, model.inputs.memory)
    if changes := [*recorded.changes(present), *functions]:
        return changes

    has_record = recorded != Inputs()  # format 1 kept none
    unknown = not has_record or recorded.memory.get(PYTHON) != model.inputs.memory.get(PYTHON)
    suspects = values + _changed_libraries(recorded, model)
    if has_record and (local or model.inputs.data):  # or else the data may be only on the workers
        new = model.inputs.data.keys() - recorded.data.keys() - recorded.written
        suspects += [*missing, *(f"{place.removeprefix('./')} is new" for place in sorted(new))]
    # Where a value has changed, a run that failed may now be the best.
    repeatable = [job for job in jobs if job.run.state == "done" or (values and _raised(job))]
    candidates = _best_first(repeatable, goal)
    sample = _sample(candidates, _THOROUGH if values or unknown else _ROUTINE)
    if not sample:
        return values
    if suspects or unknown:
        runs = count(len(sample), "run")
        logger.warning("Checking that %r still holds, on %s.", stored.name, runs)
    elif not model.source.objective:
        is_long = (sample[0].run.seconds or 0) > LONGEST_ROUTINE_SECONDS
        if is_long or not local or (model.source.built_in and not model.nengo_was_imported):
            return []

    check = _Check(
        goal, recorded, rerun, exact=bool(values), all_measures=bool(suspects or unknown)
    )
    if difference := check.first_difference(sample):
        unnamed = "something outside its files has changed, such as a setting or a value in memory"
        causes = check.changes or suspects or [unnamed if has_record else "its code has changed"]
        return [*causes, difference]
    return check.changes or (values if len(sample) < len(candidates) or check.is_noisy else [])


def _raised(job: Job) -> bool:
    """As opposed to having crashed or hung, which leaves no time."""
    return job.run.state == "failed" and job.run.cpu_seconds is not None


def _files_now(recorded: Inputs, model: Model) -> tuple[Inputs, list[str]]:
    """The recorded files as they are now, and a phrase for each that is missing."""
    present, missing = Inputs(), []
    for name, (location, _) in recorded.sources.items():
        try:
            present.sources[name] = SourceFile(location, read_source(model.folders.path(location)))
        except OSError, SyntaxError, ValueError:
            missing += [] if name in model.inputs.sources else [name]
    for location in recorded.data.keys() - recorded.written - model.inputs.data.keys():
        try:
            present.data[location] = read_data(
                model.folders.path(location), recorded.data[location]
            )
        except OSError:
            missing.append(location.removeprefix("./"))
    present.update(model.inputs)
    return present, [f"{name} is missing" for name in sorted(missing)]


def _changes_in_memory(
    before: dict[str, str], after: dict[str, str]
) -> tuple[list[str], list[str]]:
    """Phrases for the functions that differ, and for the values."""
    if before.get(PYTHON) != after.get(PYTHON):  # the same code then has other digests
        return [], []
    names = [name for name in before if name in after and before[name] != after[name]]
    phrases = {name: f"{name} has changed" for name in names}
    functions = [phrases.pop(name) for name in names if after[name].startswith(CODE)]
    return functions, list(phrases.values())


def _changed_libraries(recorded: Inputs, model: Model) -> list[str]:
    versions = {
        name: (was, model.inputs.libraries.get(name) or version_of(name))
        for name, was in recorded.libraries.items()
    }
    changed = {name: pair for name, pair in versions.items() if pair[1] not in (pair[0], None)}
    return [f"{name} was {was} and is now {now}" for name, (was, now) in changed.items()]


def _best_first(jobs: list[Job], goal: Goal) -> list[Job]:
    scored = (job for job in jobs if job.key.stage != "replay")
    return sorted(scored, key=lambda job: goal.costs(job.run.measures) or (math.inf,))


def _sample(jobs: list[Job], effort: _Effort) -> list[Job]:
    """From the best to the worst at even steps, and so from all over the space."""
    if not jobs:
        return []
    seconds = statistics.fmean(job.run.seconds or 0 for job in jobs)
    affordable = min(effort.seconds / seconds, effort.most) if seconds else effort.most
    size = min(max(int(affordable), effort.fewest), len(jobs))
    return [jobs[index * (len(jobs) - 1) // max(size - 1, 1)] for index in range(size)]


class _Check:
    def __init__(
        self, goal: Goal, recorded: Inputs, rerun: Rerun, *, exact: bool, all_measures: bool
    ) -> None:
        self.changes: list[str] = []
        """In the files that the runs turn out to use now."""
        self.is_noisy = False
        self._goal, self._recorded, self._rerun = goal, recorded, rerun
        self._exact, self._all_measures = exact, all_measures
        self._unrepeatable: set[str] = set()
        """Measures outside the goal that differ from run to run, such as timings."""

    def first_difference(self, jobs: Sequence[Job]) -> str | None:
        while found := self._first_suspect(jobs):
            index, reply = found
            replies = [reply, *self._rerun([jobs[index]] * REPEATS)]
            measures = [reply.run.measures for reply in replies if reply.run]
            varying = {k for each in measures for k in each if each[k] != measures[0].get(k)}
            self._unrepeatable |= varying.difference(self._goal.measures)
            if difference := self._difference(jobs[index], replies):
                return difference
            if self._difference(jobs[index], [reply]):
                self.is_noisy = True
                break
            jobs = jobs[index + 1 :]
        return None

    def _first_suspect(self, jobs: Sequence[Job]) -> tuple[int, Reply] | None:
        with contextlib.closing(self._rerun(jobs)) as replies:
            for index, reply in enumerate(replies):
                self.changes = self.changes or list(self._recorded.changes(reply.inputs))
                if self._difference(jobs[index], [reply]):
                    return index, reply
        return None

    def _difference(self, job: Job, replies: list[Reply]) -> str | None:
        runs = [reply.run for reply in replies if reply.run and reply.run.state == "done"]
        point = job.key.label or f"trial {job.key.trial}"
        if job.run.state == "failed":
            return f"{point} no longer fails" if len(runs) == len(replies) else None
        if not runs:
            reason = replies[0].run.reason if replies[0].run else replies[0].crash
            return f"{point} now fails ({reason})"
        numbers = {k: v for k, v in job.run.measures.items() if isinstance(v, int | float)}
        aims = [name for name in self._goal.measures if name in numbers]
        others = [name for name in numbers if self._all_measures or not aims]
        for name in (name for name in aims + others if name not in self._unrepeatable):
            values: list[Any] = [run.measures.get(name) for run in runs]
            if not all(isinstance(value, int | float) for value in values):
                return f"{point} no longer measures {name}"
            if not agrees(numbers[name], values, self._tolerance(job.run)):
                return f"{point}'s {name} was {numbers[name]:.6g} and is now {values[0]:.6g}"
        return None

    def _tolerance(self, run: Run) -> float:
        return ROUNDING if self._exact else tolerance_for(machine_of(run))


def machine_of(run: Run | None = None) -> str:
    """A digest of the name of the machine that made a run; by default, of this one."""
    return digest(str(run.worker).partition(":")[0] if run else socket.gethostname())[:12]


def tolerance_for(machine: str) -> float:
    return ROUNDING if machine == machine_of() else OTHER_MACHINE


def agrees(stored: float, new: Sequence[float], tolerance: float) -> bool:
    """Whether a stored measure is what new runs on its seed give."""
    if not all(map(math.isfinite, [stored, *new])):
        return repr(stored) in map(repr, new)
    middle, spread = statistics.median_low(new), max(new) - min(new)
    return math.isclose(stored, middle, rel_tol=tolerance, abs_tol=DEVIATIONS * spread)
