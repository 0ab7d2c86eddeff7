"""`hpes report`."""

import atexit
import gc
import hashlib
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hpes.cli.options import StoreOption, writing
from hpes.record import Study
from hpes.stores import open_store
from hpes.stores.base import Store
from hpes.stores.locks import is_alive
from hpes.stores.reading import find_header, read_study
lazy from hpes_analysis.report import stop_reloading, write_report

REPORTS = Path("reports")
GC_ALLOCATIONS = 200_000
POLL_SECONDS = 1.0
REST = 4  # times as long as a report took, so that watching takes at most a fifth of a core
PATIENCE_SECONDS = 600.0  # for a store that does not answer


def report(
    studies: Annotated[
        list[str], typer.Argument(metavar="STUDY...", help="One study, or several to compare.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder. Default: reports/STUDY.")
    ] = None,
    store: StoreOption = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep the page current until the search ends.")
    ] = False,
) -> None:
    """Write figures, their tables and index.html. A study may still be running."""
    names = list(dict.fromkeys(studies))
    # Collecting garbage among the libraries' objects, here and at exit, takes a sixth of the time.
    gc.set_threshold(GC_ALLOCATIONS)
    atexit.register(gc.freeze)
    with open_store(store) as opened:
        if watch:
            _watch(opened, names, out)
        else:
            print(draw_report([read_study(opened, name) for name in names], out))


def draw_report(studies: Sequence[Study], out: Path | None, *, reload: bool = False) -> Path:
    folder = out or REPORTS / _folder_name("-vs-".join(study.name for study in studies))
    with writing(folder):
        return write_report(studies, folder, reload=reload)


def _watch(store: Store, names: list[str], out: Path | None) -> None:
    """Draws again when a study changes, until each is complete or its search has ended."""
    page, drawn, due = None, None, 0.0
    awaited = {name for name in names if not find_header(store, name).complete}
    try:
        with store.waiting(PATIENCE_SECONDS):
            while True:
                # Asked before the studies are read, so that the last page misses nothing.
                running = {name for name in names if _is_running(store, name)}
                headers = [find_header(store, name) for name in names]
                awaited -= running | {header.name for header in headers if header.complete}
                is_over = not (running or awaited)
                state = [(header, store.counts(header)) for header in headers]
                if state != drawn and (is_over or time.monotonic() >= due):
                    start, is_first = time.process_time(), page is None
                    studies = [read_study(store, name) for name in names]
                    page, drawn = draw_report(studies, out, reload=not is_over), state
                    due = time.monotonic() + REST * (time.process_time() - start) * (not is_first)
                    if is_first:
                        print(page, flush=True)
                    if is_first and not is_over:
                        what = "Waiting for a search" if awaited else "Following the search"
                        typer.echo(f"{what}. Ctrl-C ends the watch.", err=True)
                if is_over:
                    return
                time.sleep(POLL_SECONDS)
    finally:
        if page and page.exists():
            stop_reloading(page)


def _is_running(store: Store, name: str) -> bool:
    driver = store.driver(find_header(store, name))
    return driver is not None and is_alive(driver)


def _folder_name(name: str) -> str:
    """Stays inside `reports/` whatever the name holds, and differs for different names."""
    safe = re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-")
    if safe == name:
        return name
    return f"{safe or 'study'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
