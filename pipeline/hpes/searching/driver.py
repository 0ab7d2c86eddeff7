"""A driver decides a study's jobs: the search, then the rerank, then the winner's final score.

It keeps no state of its own. Each job follows from the definition and from earlier results, so
starting and resuming are the same thing: decide every job again, and queue those that are missing.
The stages are generators that yield whenever they must wait, so one process can drive many studies.
"""

import logging
import math
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

from threadpoolctl import ThreadpoolController

from hpes.config.definition import planned_trials
from hpes.config.schema import MAX_TRIALS, Config
from hpes.errors import UserError
from hpes.record import FINISHED, Run, Score, Trial
from hpes.samplers import SAMPLERS
from hpes.samplers.pruning import Leaders
from hpes.searching.failures import all_failed, check_failures
from hpes.searching.progress import Progress
from hpes.searching.rescoring import conclude
from hpes.searching.seeds import run_seed
from hpes.searching.staffing import Staffing
from hpes.searching.tracker import JobTracker
from hpes.space import active
from hpes.stores.base import Store
from hpes.stores.documents import Group, Header, Job, Key
from hpes.stores.locks import DriverLock, heartbeat_seconds
from hpes.stores.reading import score_of, trial_of
from hpes.task import Params, Task
from hpes.workers.leases import Every

logger = logging.getLogger(__name__)

LONGEST_TURN = 0.05
"""Seconds of proposing, after which workers and heartbeats get their turn."""


class Driver:
    def __init__(
        self,
        store: Store,
        header: Header,
        lock: DriverLock,
        config: Config,
        task: Task,
        alone: bool,
    ) -> None:
        self.header = header
        self.progress = Progress(
            header.name, *next(iter(header.definition.goal.objectives.items()))
        )
        self.over = False
        self._store, self._lock, self._config, self._task = store, lock, config, task
        self._definition, self._revision = header.definition, header.revisions[-1]
        self._staffing = Staffing(store, header, alone)
        self._deadline = time.monotonic() + (config.time_budget or math.inf)
        self._heartbeat = Every()
        self._points: list[Params] = []
        """Of the trials proposed so far."""
        self._finished: list[Trial] = []
        """The trials before the first unfinished one."""
        self._only_failures = True
        self._target_reached = False

        self._tracker = JobTracker(store, header)
        self._tracker.load()
        self._save(complete=False)  # a new revision is stored before any of its jobs
        self._close_earlier_revisions()
        first, reruns = self._revision.first_trial, self._revision.reruns
        earlier = (trial_of(header, number, self._tracker.jobs) for number in range(first))
        tried = [t.params for t in earlier if not (t.excluded or _was_abandoned(t))] + reruns
        self._sampler = SAMPLERS[self._definition.sampler](
            self._definition, first + len(reruns), tried
        )
        self._leaders = Leaders(self._definition)
        self._threads = ThreadpoolController()  # once the sampler has loaded its libraries
        self._stages = self._run()

    def step(self) -> bool:
        """Does what can be done now. True if any job has finished since the last step."""
        finished = self._tracker.poll()
        self._count(finished)
        # A sampler's matrices are small, and more threads only fight the workers for their cores.
        with self._threads.limit(limits=1, user_api="blas"):
            self.over = next(self._stages, True) is True
        self.progress.rate = self._tracker.rate
        searching = self.progress.stage == "search" and math.isfinite(self._deadline)
        self.progress.budget_left = self._deadline - time.monotonic() if searching else None
        if self.over:
            self._lock.release()
        elif self._heartbeat.due(heartbeat_seconds(self.header.lease)):
            self._lock.renew(progress=vars(self.progress))
            self._tracker.audit()
            self._staffing.review(self.progress)
        return bool(finished)

    def _run(self) -> Iterator[None]:
        self._plan(planned_trials(self._config, self._sampler, self.header.outdated))
        yield from self._search()
        current = self._finished[self.header.outdated :]
        if current and all(trial.state == "failed" for trial in current):
            raise all_failed(self.header.name, current)
        conclusion = None
        if rescore := self._config.rescore:
            stages = conclude(self._finished, self._sampler, self._task, rescore, self._score)
            conclusion = yield from stages
        # A server that crashed can have taken back a result that the tracker had already read.
        while self._store.counts(self.header).keys() - FINISHED:
            yield
        self._save(conclusion=conclusion, complete=True)

    def _save(self, **changes: Any) -> None:
        self.header = replace(self.header, **changes)
        self._lock.save(self.header)

    def _close_earlier_revisions(self) -> None:
        """Their runs that are outdated, or lost with their point, can no longer be made."""
        jobs, unwanted = self._tracker.jobs, []
        for number in range(self._revision.first_trial):
            keys = self.header.keys_of(number)
            known = next((jobs[key] for key in keys if key in jobs), None)
            if known is None or number < self.header.outdated:
                blank = Job(keys[0], known.params if known else {}, Run(0, "queued"))
                open_keys = [key for key in keys if key not in jobs or key in self._tracker.pending]
                unwanted += [replace(blank, key=key) for key in open_keys]
        if unwanted:
            self._tracker.abandon(unwanted, "the study was revised before it had finished")

    def _plan(self, wanted: int) -> None:
        """Settles the number of trials: as many as wanted, and any beyond them that have begun."""
        self._tracker.load()
        jobs = self._tracker.jobs.values()
        begun = max((job.key.trial for job in jobs if job.run.state != "queued"), default=-1)
        self._tracker.withdraw_from(max(wanted, begun + 1, self._revision.first_trial))
        searched = [job for job in self._tracker.jobs.values() if job.key.stage == "search"]
        planned = max([wanted, *(job.key.trial + 1 for job in searched)])
        first = self._revision.first_trial
        runs = sum(job.key.trial < first for job in searched)
        runs += (planned - first) * self._definition.seeds
        finished = [job for job in searched if job.run.state in FINISHED]
        self._save(
            planned=planned,
            open_ended=planned == MAX_TRIALS and math.isfinite(self._deadline),
            conclusion=self.header.conclusion if len(finished) == runs else None,
        )
        self.progress.begin("search", runs)
        self._count(finished)

    def _count(self, finished: Sequence[Job]) -> None:
        for job in finished:
            if job.key.stage == "search" or self.progress.stage != "search":
                self.progress.finished += 1
                self.progress.failed += job.run.state == "failed"
        for number in {job.key.trial for job in finished if job.key.stage == "search"}:
            if (trial := self._trial(number)) and (cost := self._cost(trial)) is not None:
                self.progress.offer(cost)

    def _cost(self, trial: Trial) -> float | None:
        """Its first objective, lower being better, if it can win."""
        goal, measures = self._definition.goal, trial.measures
        costs = goal.costs(measures)
        return costs[0] if costs and not trial.excluded and not goal.violation(measures) else None

    # The search

    def _search(self) -> Iterator[None]:
        while True:
            while trial := self._trial(len(self._finished)):
                self._finished.append(trial)
                self._check_failures(trial)
                self._check_target(trial)
            if len(self._finished) >= self.header.planned:
                return
            if time.monotonic() >= self._deadline:
                self._deadline = math.inf
                self._plan(0)
                del self._points[len(self._finished) :]  # some were withdrawn
                logger.warning("The time budget is spent after %d trials.", self.header.planned)
                continue
            self._tracker.submit(self._proposals())
            yield

    def _check_failures(self, trial: Trial) -> None:
        """A grid goes on, since its first points are neighbours and say little of the rest."""
        start = self.header.outdated
        if trial.number < start:
            return
        self._only_failures &= trial.state == "failed"
        if self._only_failures and not self._sampler.exhaustive:
            try:
                check_failures(self.header.name, self._finished[start:])
            except UserError:
                self._tracker.withdraw_from(0)
                raise

    def _check_target(self, trial: Trial) -> None:
        """Trials that may be in flight are finished, so that speed does not decide the study."""
        target, cost = self._config.target, self._cost(trial)
        if target is None or cost is None or self._target_reached:
            return
        if cost <= self.progress.sign * target:
            self._target_reached = True
            in_flight = (
                self._definition.parallel if trial.number >= self._revision.first_trial else 0
            )
            self._plan(min(trial.number + in_flight, self.header.planned))
            logger.warning("Trial %d reached the target of %g.", trial.number, target)

    def _needs(self, number: int) -> int:
        is_rerun = number < self._sampler.first
        needs = 0 if is_rerun else self._sampler.needs(number)
        if self._config.target is not None:
            needs = max(needs, number - self._definition.parallel + 1)
        return max(needs, self._revision.first_trial)

    def _trial(self, number: int) -> Trial | None:
        """The trial, if it has finished."""
        jobs, keys = self._tracker.jobs, self.header.keys_of(number)
        if any(key not in jobs or key in self._tracker.pending for key in keys):
            return None
        return trial_of(self.header, number, jobs)

    def _proposals(self) -> list[Job]:
        known = self._tracker.jobs
        jobs: list[Job] = []
        turn_ends = time.monotonic() + LONGEST_TURN
        while (number := len(self._points)) < self.header.planned:
            keys = self.header.keys_of(number)
            if stored := [known[key] for key in keys if key in known]:
                point = trial_of(self.header, number, known).params
                params, limits = stored[0].params, stored[0].limits
            elif (
                len(self._finished) < self._needs(number)
                or len(self._tracker.pending) + len(jobs) >= self._staffing.queue_length
                or (jobs and time.monotonic() > turn_ends)
            ):
                break
            else:
                point, limits = self._propose(number)
                params = self._definition.fixed | point
            self._points.append(point)
            if len(stored) < len(keys):
                jobs += [replace(job, limits=limits) for job in self._jobs(keys, params)]
        return jobs

    def _propose(self, number: int) -> tuple[Params, list[float | None]]:
        """A trial's point, and the limits at which its runs are stopped."""
        definition, sampler = self._definition, self._sampler
        if number < sampler.first:
            return self._revision.reruns[number - self._revision.first_trial], []
        point = active(definition.space, sampler.propose(number, self._finished, self._points))
        # It is what a resumed driver would read, so a sampler sees the same either way.
        whole = definition.fixed | point
        point = {name: whole[name] for name in self.header.varied if name in whole}
        if sampler.starting_point(number) is not None:
            return point, []
        self._leaders.extend(self._finished[self._leaders.seen : self._needs(number)])
        return point, self._leaders.limits()

    def _jobs(self, keys: Sequence[Key], params: Params) -> list[Job]:
        try:
            derived = self._task.derived(self._task.resolve(dict(params)))
        except UserError:  # the run will fail with the same message
            derived = {}
        definition, revision = self._definition, self.header.revision
        return [
            Job(key, params, Run(run_seed(definition, key), "queued"), derived, revision=revision)
            for key in keys
        ]

    def _score(self, points: dict[Group, Params]) -> Generator[None, None, dict[Group, Score]]:
        tracker = self._tracker
        keys = {key for group in points for key in group.keys}
        tracker.submit(job for group in points for job in self._jobs(group.keys, points[group]))
        self.progress.begin(next(iter(points)).stage, len(keys))
        self._count([tracker.jobs[key] for key in keys - tracker.pending])
        while keys & tracker.pending:
            yield
        return {group: score_of(group, tracker.jobs) for group in points}


def _was_abandoned(trial: Trial) -> bool:
    """Whether a revision ended it before it had run, so that its point is still to be tried."""
    return any(run.state == "stopped" and not run.progress for run in trial.runs)
