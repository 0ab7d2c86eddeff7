"""The winner's matrices, and the arrays and figures that its objective attached."""

import io
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.image import imread

from hpes import wording
from hpes.attachments import Image
from hpes.record import Score
from hpes_analysis.plotting import arrays
from hpes_analysis.plotting.style import PAGE_WIDTH, PALETTE, new_figure
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.sections.replay import drawn_names
from hpes_analysis.report.view import StudyView

_MAX_FIGURES = 12
_MIN_STEPS = 50  # rows of an array that is taken for a recording over time
_MIN_SPIKE_HEIGHT = 100  # Nengo records a spike as 1 / dt


def attachments(view: StudyView) -> Section | None:
    if (score := view.chosen) is None:
        return None
    replayed = drawn_names(score.attachments)
    if "weights_after" in replayed and "weights.npz" in getattr(score.attachments, "files", ()):
        replayed.add("weights")  # the same weights, as `LearnedWeights`
    items = [("matrix", name, value) for name, value in _matrices(score).items()]
    items += [("attachment", n, v) for n, v in _attached(score.attachments) if n not in replayed]
    if not items:
        return None
    section = Section("Attachments", f"What else does the {view.chosen_label} hold?", "")
    rows = []
    for kind, name, value in items:
        stem = _stem(kind, name, {plot.name for plot in section.plots})
        plot = _plot(stem, view.title(name), value) if len(section.plots) < _MAX_FIGURES else None
        section.plots += [plot] if plot else []
        rows.append((name, *_facts(value), stem if plot else "not drawn"))
    counts = {"matrix measure": sum(kind == "matrix" for kind, _, _ in items)}
    counts["attachment"] = len(items) - counts["matrix measure"]
    section.answer = wording.listing(wording.count(n, noun) for noun, n in counts.items() if n)
    section.answer += ". The table describes the first seed."
    section.tables.append(pd.DataFrame(rows, columns=["Name", "Shape", "Values", "Figure"]))
    return section


def _matrices(score: Score) -> dict[str, list[np.ndarray]]:
    """Each matrix measure on each seed that gave it."""
    found: dict[str, list[np.ndarray]] = {}
    for run in score.runs:
        for name, value in run.measures.items() if run.state == "done" else ():
            if isinstance(value, list) and value and isinstance(value[0], list):
                found.setdefault(name, []).append(np.array(value, dtype=float))
    return found


def _attached(attached: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """`LearnedWeights` come as their matrix: as objects, they would load all of Nengo."""
    files = getattr(attached, "files", {})
    for name in attached:
        weights = files.get(f"{name}.npz")
        yield name, np.load(io.BytesIO(weights))["weights"] if weights else attached[name]


def _stem(kind: str, name: str, taken: set[str]) -> str:
    """Safe as a file's name, also where case makes no difference."""
    stem = f"{kind}-{re.sub(r'\W+', '-', name.lower())[:40].strip('-') or 'unnamed'}"
    names = (stem + f"-{copy}" * (copy > 1) for copy in range(1, len(taken) + 2))
    return next(each for each in names if each not in taken)


def _known(array: np.ndarray) -> np.ndarray:
    return array[np.isfinite(array)] if array.dtype.kind in "iufb" else np.empty(0)


def _facts(value: Any) -> tuple[str, str]:
    if isinstance(value, Image):
        return "a figure", ""
    array = np.asarray(value[0] if isinstance(value, list) else value)
    shape = " × ".join(f"{size:,}" for size in array.shape) or "one value"
    if not (known := _known(array)).size:
        return shape, "no real, finite numbers"
    values = " to ".join(
        dict.fromkeys(wording.number(float(v)) for v in (known.min(), known.max()))
    )
    return shape, values + f"; {array.size - known.size:,} not finite" * (known.size < array.size)


def _plot(stem: str, title: str, value: Any) -> Plot | None:
    caption = f"{title}, on the first seed."
    if isinstance(value, Image):
        return Plot(stem, partial(_picture, value.png), pd.DataFrame(), caption, png=value.png)
    seeds = value if isinstance(value, list) else []
    array = seeds[0] if seeds else np.asarray(value)
    if array.ndim not in (1, 2) or array.size < 2 or not _known(array).size:
        return None
    is_recording = not seeds and array.ndim == 2 and len(array) >= _MIN_STEPS
    if is_recording and _are_spikes(array):
        table, which = arrays.raster_table(*np.nonzero(array))
        return Plot(stem, partial(arrays.raster_figure, table, "Step"), table, f"{caption} {which}")
    if array.ndim == 1 or (is_recording and array.shape[1] <= len(PALETTE)):
        table = arrays.lines_table(array)
        return Plot(stem, partial(arrays.lines_figure, table, title), table, caption)
    matrices = {"first seed": array}
    if len(seeds) > 1 and all(each.shape == array.shape for each in seeds):
        matrices[f"mean of {len(seeds)} seeds"] = np.mean(seeds, axis=0)
        caption = f"{title}, on the first seed and as the mean of all {len(seeds)}."
    table = arrays.matrix_table(matrices)
    if table["first seed"].isna().all():
        return None
    if max(array.shape) > arrays.MAX_SIDE:
        caption += f" At most {arrays.MAX_SIDE} evenly spaced rows and columns."
    return Plot(stem, partial(arrays.matrix_figure, table, title), table, caption)


def _are_spikes(array: np.ndarray) -> bool:
    """Whether it is mostly zeros, and else whole multiples of one height."""
    heights = array[array != 0]
    if not 0 < heights.size < array.size / 2 or not heights.min() >= _MIN_SPIKE_HEIGHT:
        return False
    counts = heights / heights.min()
    return bool(np.allclose(counts, counts.round()))


def _picture(png: bytes) -> Figure:
    pixels = imread(io.BytesIO(png))
    figure, (ax,) = new_figure(height=PAGE_WIDTH * pixels.shape[0] / pixels.shape[1])
    ax.imshow(pixels)
    ax.set_axis_off()
    return figure
