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

from hpes.goal import Goal
from hpes.provenance.inputs import Inputs, SourceFile, read_data, read_source
from hpes.provenance.libraries import version_of
from hpes.provenance.memory import PYTHON
from hpes.record import Run
from hpes.stores.documents import Header, Job
from hpes.wording import count, listing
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
    stored: Header, recorded: Inputs, jobs: Sequence[Job], model: Model, rerun: Rerun, local: bool
) -> list[str]:
    """A phrase for each change that bears on results.

    `jobs` are the finished ones that are not outdated. `local` is false if this machine leaves all
    trials to workers.
    """
    name, now = model.task.name, model.task.version
    if (was := model.declared_version(stored.definition.task_version)) != now:
        return [f"the version of {name} was {was or 'not set'} and is now {now or 'not set'}"]
    present, missing = files_now(recorded, model)
    if changes := list(recorded.changes(present)):
        return changes

    in_memory = _changes_in_memory(recorded.memory, model.inputs.memory)
    suspects = in_memory + _changed_libraries(recorded, model) + (missing if local else [])
    has_record = recorded != Inputs()  # format 1 kept none
    unknown = not has_record or recorded.memory.get(PYTHON) != model.inputs.memory.get(PYTHON)
    done = _best_first([job for job in jobs if job.run.state == "done"], stored.definition.goal)
    sample = _sample(done, _THOROUGH if in_memory or unknown else _ROUTINE)
    if not sample:
        return in_memory
    if not (suspects or unknown or model.source.objective):
        is_long = (sample[0].run.seconds or 0) > LONGEST_ROUTINE_SECONDS
        if is_long or not local or (model.source.built_in and not model.nengo_was_imported):
            return []

    if suspects or unknown:
        logger.warning(
            "Checking that %r still holds, on %s.", stored.name, count(len(sample), "run")
        )
    check = _Check(stored.definition.goal, recorded, rerun, exact=bool(in_memory))
    if difference := check.first_difference(sample):
        unnamed = "something outside its files has changed, such as a setting or a value in memory"
        causes = check.changes or suspects or [unnamed if has_record else "its code has changed"]
        return [*causes, difference]
    return check.changes or (in_memory if len(sample) < len(done) or check.is_noisy else [])


def files_now(recorded: Inputs, model: Model) -> tuple[Inputs, list[str]]:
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


def _changes_in_memory(before: dict[str, str], after: dict[str, str]) -> list[str]:
    if before.get(PYTHON) != after.get(PYTHON):  # the same code then has other digests
        return []
    names = [name for name in before if name in after and before[name] != after[name]]
    return [f"{listing(names[:5])} {'has' if len(names) == 1 else 'have'} changed"] if names else []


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
    def __init__(self, goal: Goal, recorded: Inputs, rerun: Rerun, exact: bool) -> None:
        self.changes: list[str] = []
        """In the files that the runs turn out to use now."""
        self.is_noisy = False
        self._goal, self._recorded, self._rerun, self._exact = goal, recorded, rerun, exact

    def first_difference(self, jobs: Sequence[Job]) -> str | None:
        with contextlib.closing(self._rerun(jobs)) as replies:
            for job, reply in zip(jobs, replies, strict=True):
                self.changes = self.changes or list(self._recorded.changes(reply.inputs))
                if self._difference(job, [reply]):
                    break
            else:
                return None
        difference = self._difference(job, [reply, *self._rerun([job] * REPEATS)])
        self.is_noisy = difference is None
        return difference

    def _difference(self, job: Job, replies: list[Reply]) -> str | None:
        runs = [reply.run for reply in replies if reply.run and reply.run.state == "done"]
        point = job.key.label or f"trial {job.key.trial}"
        if not runs:
            reason = replies[0].run.reason if replies[0].run else replies[0].crash
            return f"{point} now fails ({reason})"
        numbers = {k: v for k, v in job.run.measures.items() if isinstance(v, int | float)}
        for name in [name for name in self._goal.measures if name in numbers] or numbers:
            values = [run.measures.get(name) for run in runs]
            if not all(isinstance(value, int | float) for value in values):
                return f"{point} no longer measures {name}"
            if not agrees(numbers[name], values, self._tolerance(job.run)):  # type: ignore[arg-type]
                return f"{point}'s {name} was {numbers[name]:.6g} and is now {values[0]:.6g}"
        return None

    def _tolerance(self, run: Run) -> float:
        ran_here = str(run.worker).startswith(f"{socket.gethostname()}:")
        return ROUNDING if ran_here or self._exact else OTHER_MACHINE


def agrees(stored: float, new: Sequence[float], tolerance: float) -> bool:
    """Whether a stored measure is what new runs on its seed give."""
    if not all(map(math.isfinite, [stored, *new])):
        return repr(stored) in map(repr, new)
    middle, spread = statistics.median_low(new), max(new) - min(new)
    return math.isclose(stored, middle, rel_tol=tolerance, abs_tol=DEVIATIONS * spread)
