"""Draws Nengo's progress bars from the running thread.

Nengo's own tracker waits up to 0.1 s for a thread to end, which is longer than most runs take here.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from nengo.utils.progress import Progress, to_progressbar

SECONDS_BETWEEN_DRAWS = 0.1


@contextmanager
def tracked(
    progress_bar: Any, during: str, after: str, steps: int
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of steps done."""
    if not progress_bar or steps <= 0:
        yield lambda done: None
        return
    bar, progress = to_progressbar(progress_bar), Progress(during, after, steps)
    drawn = perf_counter()

    def advance(done: int) -> None:
        nonlocal drawn
        progress.step(done)
        if perf_counter() - drawn > SECONDS_BETWEEN_DRAWS:
            bar.update(progress)
            drawn = perf_counter()

    try:
        with progress:
            bar.update(progress)
            yield advance
    finally:
        bar.update(progress)
        bar.close()
