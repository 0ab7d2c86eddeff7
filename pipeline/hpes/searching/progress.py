"""How far a study has come, in runs, and its display on standard error."""

import html
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

lazy from IPython.display import DisplayHandle
lazy from rich.console import Console
lazy from rich.progress import BarColumn, TextColumn
lazy from rich.progress import Progress as Bars

from hpes.workers.leases import Every

PLAIN_LINE_SECONDS = 10.0
REDRAW_SECONDS = 0.1

_STAGES = {"search": "searching", "rerank": "reranking", "final": "scoring the winner"}


@dataclass
class Progress:
    study: str
    objective: str = "loss"
    direction: str = "min"
    stage: str = "search"
    total: int = 0
    finished: int = 0
    failed: int = 0
    best: float | None = None
    rate: float | None = None
    """Runs a second."""
    budget_left: float | None = None
    earlier: int = 0
    """The runs of earlier stages."""

    def begin(self, stage: str, total: int) -> None:
        if stage != self.stage:
            self.earlier += self.finished
        self.stage, self.total, self.finished, self.failed = stage, total, 0, 0

    @property
    def sign(self) -> int:
        """Turns the objective into a cost, for which lower is better, and back."""
        return 1 if self.direction == "min" else -1

    def offer(self, cost: float) -> None:
        if self.best is None or cost < self.sign * self.best:
            self.best = self.sign * cost

    @property
    def seconds_left(self) -> float | None:
        """Of this stage."""
        by_rate = (self.total - self.finished) / self.rate if self.rate else None
        return min((max(s, 0) for s in (by_rate, self.budget_left) if s is not None), default=None)

    @property
    def activity(self) -> str:
        return _STAGES[self.stage]

    def __str__(self) -> str:
        parts = [
            f"{self.finished}/{self.total}" if self.budget_left is None else f"{self.finished}"
        ]
        if self.failed:
            parts.append(f"{self.failed} failed")
        if self.best is not None:
            parts.append(f"best {self.objective} {self.best:.4g}")
        if self.finished < self.total and (left := self.seconds_left) is not None:
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(parts)


def combined(studies: Sequence[Progress]) -> Progress:
    if len(studies) == 1:
        return studies[0]
    return Progress(
        f"{len(studies)} studies",
        total=sum(study.earlier + study.total for study in studies),
        finished=sum(study.earlier + study.finished for study in studies),
        failed=sum(study.failed for study in studies),
    )


class Display:
    """A bar on a terminal or in a notebook; in a log file, a line now and then."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bars: Any = None
        self._cell: Any = None
        if console.is_jupyter:
            self._cell = DisplayHandle()
        elif console.is_interactive:
            columns = [TextColumn("{task.description}", markup=False), BarColumn()]
            columns.append(TextColumn("{task.fields[summary]}", markup=False))
            self._bars = Bars(*columns, console=console, auto_refresh=False, redirect_stdout=False)
            self._bar = self._bars.add_task("", summary="")
            self._bars.start()
        self._timer = Every()
        self._shown = ""

    def show(self, progress: Progress, *, last: bool = False) -> None:
        interval = REDRAW_SECONDS if self._bars or self._cell else PLAIN_LINE_SECONDS
        if not (self._timer.due(interval) or last):
            return
        title = f"{progress.study}: {'finished' if last else progress.activity}"
        line = f"{title}, {progress}"
        total = progress.total if progress.budget_left is None else None
        if self._bars:
            fields = {"description": title, "summary": str(progress), "total": total}
            self._bars.update(self._bar, completed=progress.finished, refresh=True, **fields)
        elif line != self._shown and self._cell:
            filled = f' value="{progress.finished}" max="{total}"' if total else ""
            page = f"<progress{filled}></progress> {html.escape(line)}"
            send = self._cell.update if self._shown else self._cell.display
            send({"text/html": page, "text/plain": line}, raw=True)
        elif line != self._shown:
            print(line, file=sys.stderr, flush=True)
        self._shown = line

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
