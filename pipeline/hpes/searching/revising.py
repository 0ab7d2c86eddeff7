"""Carrying a stored study on under a config, or code, that has changed.

A reported score is of the code and data as they are now, and no finished trial is lost.
"""

import logging
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from hpes.config.differences import differences
from hpes.config.schema import Config
from hpes.errors import UserError, suggest
from hpes.goal import Goal
from hpes.record import FINISHED, Definition, Revision, Trial
from hpes.samplers import SAMPLERS
from hpes.searching.rescoring import top_trials
from hpes.stores.base import Store
from hpes.stores.documents import Header, Job
from hpes.stores.reading import trial_of
from hpes.task import Params
from hpes.wording import count

logger = logging.getLogger(__name__)

RERUNS = 3
"""How many of the best outdated trials are run again."""

MAX_NAMED_CHANGES = 5


def revise(
    store: Store,
    stored: Header,
    fresh: Header,
    config: Config,
    changed_inputs: Callable[[Sequence[Job]], list[str]],
    accept_changes: bool,
) -> Header:
    """The header to go on with: `fresh`, as a new study would have it, with the stored history."""
    name, definition = stored.name, fresh.definition
    if stored.definition.seed != definition.seed:
        raise UserError(
            f"the study {name!r} has seed = {stored.definition.seed}, and another seed makes "
            "another study: name it with --study (in Python, study=)"
        )
    jobs = {job.key: job for job in store.jobs(stored, curves=False)}
    finished = [job for job in jobs.values() if job.run.state in FINISHED]
    current = [job for job in finished if job.key.trial >= stored.outdated]
    found = differences(stored.definition, definition, config)
    if stored.definition.task == definition.task:
        found.outdating += changed_inputs([] if found.outdating else current)
    if found.outdating and current and not accept_changes:
        raise UserError(
            f"the trials of {name!r} no longer hold: {_joined(found.outdating)}. To go on, guided "
            "by them, add --accept-changes (in Python, accept_changes=True). Or name a new study "
            f"with --study, or remove this one with `hpes delete {shlex.quote(name)}`"
        )

    if not found.outdating:
        definition = replace(definition, task_version=stored.definition.task_version)
    header = replace(fresh, id=stored.id, past_conclusions=stored.past_conclusions)
    if not (changes := found.outdating + found.harmless):
        latest = replace(stored.revisions[-1], definition=definition)
        revisions = [*stored.revisions[:-1], latest]
        return replace(header, revisions=revisions, conclusion=stored.conclusion)

    # Trials that nobody has finished a run of belong to the new revision.
    last = max((job.key.trial for job in finished), default=-1)
    first = max(last + 1, stored.revisions[-1].first_trial)
    revision = Revision(definition, first, changes, outdates=bool(found.outdating))
    header = replace(header, past_conclusions=[*stored.past_conclusions, stored.conclusion])
    # Seen as if nothing were outdated, to find which trials lie in the new space.
    trying = replace(header, revisions=[*stored.revisions, replace(revision, outdates=False)])
    numbers = sorted({job.key.trial for job in current if job.key.stage == "search"})
    trials = [trial_of(trying, number, jobs) for number in numbers]
    if revision.outdates:
        revision = replace(revision, reruns=_best_points(trials, definition))
    else:
        _require_measures(trials, definition)

    for claim in store.claims(stored):
        store.requeue(stored, claim.job, claim.job.attempts)
    store.withdraw(stored, [key for key in jobs if key.stage != "search" or key.trial >= first])
    _announce(name, revision, trials)
    return replace(header, revisions=[*stored.revisions, revision])


def _best_points(trials: Sequence[Trial], definition: Definition) -> list[Params]:
    if SAMPLERS[definition.sampler].exhaustive:  # it will visit them anyway
        return []
    best = top_trials(trials, RERUNS, definition.goal)
    return [{name: t.params[name] for name in definition.varied if name in t.params} for t in best]


def _require_measures(trials: Sequence[Trial], definition: Definition) -> None:
    """A misspelt measure is refused before it costs the study any trials."""
    known = dict.fromkeys(name for trial in trials for name in trial.measures)
    goal = definition.goal
    for name in goal.measures if known and goal != Goal() else ():
        if name not in known:
            hint = suggest(name, known)
            raise UserError(f"{goal.key_of(name)}: no trial has this measure; {hint}")


def _announce(name: str, revision: Revision, trials: Sequence[Trial]) -> None:
    earlier = count(len(trials), "earlier trial")
    if revision.outdates:
        fate = f"Its {earlier} will guide the search, but cannot win."
    elif outside := sum(bool(trial.excluded) for trial in trials):
        fate = f"It keeps its {earlier}; {outside:,} of them, outside the space, cannot win."
    else:
        fate = f"It keeps its {earlier}."
    logger.warning("%r has changed: %s. %s", name, _joined(revision.changes), fate)


def _joined(changes: Sequence[str]) -> str:
    rest = len(changes) - MAX_NAMED_CHANGES
    return "; ".join(changes[:MAX_NAMED_CHANGES]) + (f"; and {rest:,} more" if rest > 0 else "")
