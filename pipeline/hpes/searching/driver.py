"""A driver decides a study's jobs: the search, then the rerank, then the winner's final score.

It keeps no state of its own. Each job follows from the definition and from earlier results, so
starting and resuming are the same thing: decide every job again, and queue those that are missing.
The stages are generators that yield whenever they must wait, so one process can drive many studies.
"""

import logging
import math
import shlex
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

from hpes.config.definition import as_stored
from hpes.config.schema import MAX_TRIALS, Config, Rescore
from hpes.errors import UserError
from hpes.record import FINISHED, Run, Score, Trial
from hpes.samplers import SAMPLERS, pruning
from hpes.samplers.positions import edges
from hpes.searching import rescoring
from hpes.searching.progress import Progress
from hpes.searching.seeds import run_seed
from hpes.searching.staffing import Staffing
from hpes.searching.tracker import JobTracker
from hpes.stores.base import Store
from hpes.stores.documents import Conclusion, Group, Header, Job, Key, Stage
from hpes.stores.locks import DriverLock, heartbeat_seconds
from hpes.stores.reading import score_of, trial_of
from hpes.task import Params, Task
from hpes.workers.leases import Every

logger = logging.getLogger(__name__)

GIVE_UP_AFTER = 10
"""A search stops if this many trials, counted from the first, all fail."""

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
        self.progress = Progress(header.name)
        self.staffing = Staffing(store, header, alone)
        self.over = False
        self._store, self._lock, self._task = store, lock, task
        self._sampler = SAMPLERS[header.definition.sampler](header.definition)
        self._definition = header.definition
        self._rescore = config.rescore
        self._deadline = time.monotonic() + (config.time_budget or math.inf)
        self._tracker = JobTracker(store, header)
        self._heartbeat = Every()
        self._points: list[Params] = []
        """Of the trials proposed so far."""
        self._finished: list[Trial] = []
        """The trials before the first unfinished one."""
        self._stages = self._run()

    def step(self) -> bool:
        """Does what can be done now. True if any job has finished since the last step."""
        finished = self._tracker.poll()
        self._count(finished)
        self.over = next(self._stages, True) is True
        self.progress.rate = self._tracker.rate
        searching = self.progress.stage == "search" and math.isfinite(self._deadline)
        self.progress.budget_left = self._deadline - time.monotonic() if searching else None
        if self.over:
            self._lock.release()
        elif self._heartbeat.due(heartbeat_seconds(self.header.lease)):
            self._lock.renew(progress=vars(self.progress))
            self._tracker.audit()
            self.staffing.review(self.progress)
        return bool(finished)

    def _run(self) -> Iterator[None]:
        self._plan(self.header.planned)
        yield from self._search()
        if self._finished and all(trial.state == "failed" for trial in self._finished):
            raise self._all_failed(self._finished)
        conclusion = None
        if self._rescore and (top := rescoring.top_trials(self._finished, self._rescore.top)):
            conclusion = yield from self._conclude(top, self._rescore)
        # A server that crashed can have taken back a result that the tracker had already read.
        while self._store.counts(self.header).keys() - FINISHED:
            yield
        self._save(conclusion=conclusion, complete=True)

    def _save(self, **changes: Any) -> None:
        self.header = replace(self.header, **changes)
        self._lock.save(self.header)

    def _plan(self, wanted: int) -> None:
        """Settles the number of trials: as many as wanted, and any beyond them that have begun."""
        self._tracker.load()
        begun = [key.trial for key, job in self._tracker.jobs.items() if job.run.state != "queued"]
        self._tracker.withdraw_from(max(wanted, max(begun, default=-1) + 1))
        searched = [job for job in self._tracker.jobs.values() if job.key.stage == "search"]
        planned = max([wanted, *(job.key.trial + 1 for job in searched)])
        runs = planned * self._definition.seeds
        complete = sum(job.run.state in FINISHED for job in searched) == runs
        self._save(
            planned=planned,
            open_ended=planned == MAX_TRIALS and math.isfinite(self._deadline),
            complete=False,
            conclusion=self.header.conclusion if complete else None,
        )
        self.progress.begin("search", runs)
        self._count([job for job in searched if job.run.state in FINISHED])

    def _count(self, finished: Sequence[Job]) -> None:
        for job in finished:
            if job.key.stage == "search" or self.progress.stage != "search":
                self.progress.finished += 1
                self.progress.failed += job.run.state == "failed"
        for number in {job.key.trial for job in finished if job.key.stage == "search"}:
            if (trial := self._trial(number)) and trial.loss is not None:
                best = self.progress.best
                self.progress.best = trial.loss if best is None else min(best, trial.loss)

    # The search

    def _search(self) -> Iterator[None]:
        while True:
            while trial := self._trial(len(self._finished)):
                self._finished.append(trial)
            if self._gives_up():
                self._tracker.withdraw_from(0)
                raise self._all_failed(self._finished[:GIVE_UP_AFTER])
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

    def _keys(self, number: int) -> list[Key]:
        return [Key("search", number, repeat) for repeat in range(self._definition.seeds)]

    def _trial(self, number: int) -> Trial | None:
        """The trial, if it has finished."""
        jobs, keys = self._tracker.jobs, self._keys(number)
        if any(key not in jobs or key in self._tracker.pending for key in keys):
            return None
        return trial_of(self._definition, (jobs[key] for key in keys))

    def _proposals(self) -> list[Job]:
        known = self._tracker.jobs
        jobs: list[Job] = []
        turn_ends = time.monotonic() + LONGEST_TURN
        while (number := len(self._points)) < self.header.planned:
            keys = self._keys(number)
            if stored := [known[key] for key in keys if key in known]:
                point, limits = trial_of(self._definition, stored).params, stored[0].limits
            elif (
                len(self._finished) < self._sampler.needs(number)
                or len(self._tracker.pending) + len(jobs) >= self.staffing.queue_length
                or (jobs and time.monotonic() > turn_ends)
            ):
                break
            else:
                point = self._sampler.propose(number, self._finished, self._points)
                limits = self._limits(number)
            self._points.append(point)
            if len(stored) < len(keys):
                runs = self._jobs(keys, self._definition.fixed | point)
                jobs += [replace(job, limits=limits) for job in runs]
        return jobs

    def _limits(self, number: int) -> list[float | None]:
        if self._definition.stopping is None or number < len(self._definition.start):
            return []
        visible = self._finished[: self._sampler.needs(number)]
        return pruning.limits(visible, **self._definition.stopping)

    def _jobs(self, keys: Sequence[Key], params: Params) -> list[Job]:
        try:
            derived = self._task.derived(self._task.resolve(dict(params)))
        except UserError:  # the run will fail with the same message
            derived = {}
        definition = self._definition
        return [Job(key, params, Run(run_seed(definition, key), "queued"), derived) for key in keys]

    def _gives_up(self) -> bool:
        """A grid goes on, since its first points are neighbours and say little of the rest."""
        first = self._finished[:GIVE_UP_AFTER]
        all_failed = [trial.state for trial in first] == ["failed"] * GIVE_UP_AFTER
        return all_failed and not self._sampler.exhaustive

    def _all_failed(self, trials: Sequence[Trial]) -> UserError:
        reasons = Counter(trial.reason for trial in trials)
        lines = [f"  {count} × {reason}" for reason, count in reasons.most_common(3)]
        return UserError(
            f"every trial of {self.header.name!r} up to trial {len(trials) - 1} failed:\n"
            + "\n".join(lines)
            + f"\nFor a log and a traceback: hpes trials {shlex.quote(self.header.name)} --show 0"
        )

    # Rescoring

    def _conclude(
        self, top: Sequence[Trial], rescore: Rescore
    ) -> Generator[None, None, Conclusion]:
        """The lowest of many noisy losses is partly luck, so each choice gets seeds of its own."""
        fixed, rerank = self._definition.fixed, []
        if len(top) > 1:
            points = {
                Group("rerank", t.number, rescore.rerank_seeds): fixed | t.params for t in top
            }
            scores = yield from self._score("rerank", points)
            rerank = sorted(scores, key=lambda group: rescoring.rank(scores[group]))
        best = self._finished[rerank[0].trial] if rerank else top[0]

        params, winner = fixed | best.params, Group("final", best.number, rescore.final_seeds)
        rivals = as_stored(self._task.comparisons(self._task.resolve(dict(params))))
        comparisons = {winner._replace(label=label): rival for label, rival in rivals.items()}
        replay = {Group("replay", best.number, 1): params} if self._task.replay else {}
        scores = yield from self._score("final", {winner: params} | comparisons | replay)
        near_edges = edges(self._definition.space, best.params)
        return Conclusion(winner, scores[winner].loss, rerank, list(comparisons), near_edges)

    def _score(
        self, stage: Stage, points: dict[Group, Params]
    ) -> Generator[None, None, dict[Group, Score]]:
        tracker = self._tracker
        keys = {key for group in points for key in group.keys}
        tracker.submit(job for group in points for job in self._jobs(group.keys, points[group]))
        self.progress.begin(stage, len(keys))
        self._count([tracker.jobs[key] for key in keys - tracker.pending])
        while keys & tracker.pending:
            yield
        return {group: score_of(group, tracker.jobs) for group in points}
