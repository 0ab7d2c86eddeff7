"""How two parameters act together: the factors of a product, or else the two that matter most."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import GREY, INK, SEQUENTIAL, VERMILION, new_figure
from hpes_analysis.report.outcome import Outcome
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.surrogate import Surrogate
from hpes_analysis.statistics.variables import Variable

_DOUBT = "standard error (share of the scale)"
_MAX_DOUBT = 0.1
_MIN_TRUSTED = 0.5  # of the map, to judge the whole by
_MIN_DEPTH = 0.1  # of the scale: a shallower valley has no best value to speak of
_UNKNOWN = "#b9bcc2"
_GRID = 61
_SAME_STEPS = 2  # of the grid: best values this close are one
_BANDS = 12
_MAX_DOTS = 300  # more would hide the map
_STRENGTHS = {0.05: "Hardly", 0.15: "Perhaps", np.inf: "Yes"}  # below each share of the variance
_MATCHES = {0.02: "about as well as", 0.1: "nearly as well as", np.inf: "less well than"}  # R² lost


def interaction(view: StudyView) -> Section | None:
    if view.chosen is None or sum(not p.categories for p in view.parameters) < 2:
        return None
    outcome = view.open_outcomes[0]
    if isinstance(model := outcome.model, str) or not (pair := _pair(view, outcome)):
        return None
    x, y = pair
    table = surface(model, view.chosen_row, x, y)
    values, doubt = (table[c].to_numpy().reshape(_GRID, _GRID) for c in (outcome.column, _DOUBT))
    is_trusted = doubt <= _MAX_DOUBT
    if is_trusted.mean() < _MIN_TRUSTED:
        answer = (
            f"Too few trials to say: the model is sure of only {is_trusted.mean():.0%} of the map."
        )
    else:
        # Effects that add, and effects that multiply, both leave each best value where it is.
        scales = [values, np.log(values)] if values.min() > 0 else [values]
        share = round(min(map(interaction_share, scales)), 2)
        answer = (
            f"{_grade(_STRENGTHS, share)}: in the model, their interaction makes up "
            f"{wording.percent(share)} of the variation in {outcome.name} that the two cause."
        )
    if ridge := _ridge(outcome, np.where(is_trusted, values, np.nan), x, y):
        is_all = len(view.goal.measures) == 1
        answer += f" Its {ridge}." if is_all else f" For the {outcome.name} alone, its {ridge}."
    product = (
        view.product if view.product and view.product.factors == (x.column, y.column) else None
    )
    if product:
        answer += " " + _product_suffices(outcome, model, product)
    others = f", with the other parameters at the {view.chosen_label}'s"
    caption = (
        f"The {outcome.name} that the model predicts{others * (len(view.parameters) > 2)}."
        + " Hatching covers what has too few trials nearby to predict." * (not is_trusted.all())
        + " The marks are a sample of the trials." * (len(outcome.rows) > _MAX_DOTS)
        + view.stopped_caption
    )
    plot = Plot("interaction", partial(surface_figure, table, x, y, product, view), table, caption)
    return Section("Interaction", f"Do {x.name} and {y.name} interact?", answer, plots=[plot])


def _pair(view: StudyView, outcome: Outcome) -> tuple[Variable, Variable] | None:
    """Two numbers that the chosen point has, whatever value either takes."""
    assert outcome.importances is not None
    table = outcome.importances.dropna(subset="lowest")
    parents = {name for each in view.study.definition.space.values() for name in each.when}
    numeric = {p.column: p for p in view.parameters if not p.categories and p.key not in parents}
    usable = {numeric[c].key: numeric[c] for c in table["parameter"] if c in numeric}
    active = [numeric[c].key for c in table.loc[~table["idle"], "parameter"] if c in numeric]
    products, aliases = view.study.description.products, view.study.description.aliases
    named = [*products.values(), *([name, products[p][1]] for name, p in aliases.items())]
    pairs = (pair for pair in (*named, *combinations(active, 2)) if usable.keys() >= set(pair))
    return next(((usable[x], usable[y]) for x, y in pairs), None)


def _grade(words: dict[float, str], value: float) -> str:
    return next(word for limit, word in words.items() if value < limit)


def surface(model: Surrogate, point: pd.DataFrame, x: Variable, y: Variable) -> pd.DataFrame:
    """The prediction on a grid through `point`, with `x` changing fastest."""
    shares = np.linspace(0, 1, _GRID)
    across, up = (grid.ravel() for grid in np.meshgrid(x.from_unit(shares), y.from_unit(shares)))
    grid = {x.column: across, y.column: up}
    values, doubt = model.through(point, grid)
    return pd.DataFrame(grid | {model.outcome.column: values, _DOUBT: doubt})


def interaction_share(grid: np.ndarray) -> float:
    """The share of a grid's variance that effects of its rows and of its columns leave over."""
    grid = grid / (np.abs(grid).max() or 1)
    additive = grid.mean(axis=0) + grid.mean(axis=1, keepdims=True)
    return float(np.var(grid - additive) / (np.var(grid) or 1))


def _ridge(outcome: Outcome, values: np.ndarray, x: Variable, y: Variable) -> str:
    """The best `x` at a low and a high `y`, among the rows of the map that show a best `x`."""
    costs = np.nan_to_num(outcome.sign * values, nan=np.inf)
    best = costs.argmin(axis=1)
    beside = np.take_along_axis(costs, np.clip(best[:, None] + [-1, 1], 0, _GRID - 1), axis=1)
    shares = np.ma.masked_invalid(outcome.variable.to_unit(values))
    is_deep = (shares.max(axis=1) - shares.min(axis=1)).filled(0) >= _MIN_DEPTH
    # Beside what is not trusted, a lower value may lie just out of sight.
    rows = np.flatnonzero(is_deep & np.isfinite(beside).all(axis=1))
    if len(rows) < _GRID / 4:
        return ""
    rows = rows[[round(share * (len(rows) - 1)) for share in (0.15, 0.85)]]
    if np.ptp(best[rows]) <= _SAME_STEPS:
        best[rows] = best[rows].mean().round()
    (x1, x2), (y1, y2) = (
        [wording.number(value, 2) for value in variable.from_unit(steps / (_GRID - 1))]
        for variable, steps in ((x, best[rows]), (y, rows))
    )
    if y1 == y2:
        return ""
    if x1 == x2:
        return f"best {x.name} is about {x1}, whether {y.name} is {y1} or {y2}"
    return f"best {x.name} is about {x1} where {y.name} is {y1}, and {x2} where it is {y2}"


def _product_suffices(outcome: Outcome, model: Surrogate, product: Variable) -> str:
    others = [p for p in outcome.parameters if p.column not in product.factors]
    simpler = Surrogate(outcome.evidence, [*others, product], outcome.variable)
    match = _grade(_MATCHES, model.r_squared - simpler.r_squared)
    return (
        f"Their product {product.name} predicts the {outcome.name} {match} the two do apart "
        f"(R² of {simpler.r_squared:.2f} against {model.r_squared:.2f})."
    )


def _sample(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.sample(min(len(trials), _MAX_DOTS), random_state=0)


def surface_figure(
    table: pd.DataFrame, x: Variable, y: Variable, product: Variable | None, view: StudyView
) -> Figure:
    figure, (ax,) = new_figure(width=marks.NARROW, height=3.2)
    outcome = view.open_outcomes[0]
    whole = outcome.variable
    across, up, values, doubt = (
        table[c].to_numpy().reshape(_GRID, -1) for c in (x.column, y.column, whole.column, _DOUBT)
    )
    values = values.clip(whole.low, whole.high)
    known = values[doubt <= max(_MAX_DOUBT, doubt.min())]
    low = known.min()
    scale = replace(whole, low=low, high=max(known.max(), low + 1e-6 * (whole.high - whole.low)))
    norm = (colors.LogNorm if scale.log else colors.Normalize)(scale.low, scale.high)
    levels = scale.from_unit(np.linspace(-1e-6, 1 + 1e-6, _BANDS + 1))
    cmap = SEQUENTIAL + "_r" * (outcome.sign > 0)  # the bright end is the good one
    bands = ax.contourf(across, up, values.clip(low, scale.high), levels, norm=norm, cmap=cmap)
    bands.set_edgecolor("face")  # PDF viewers show seams otherwise
    if doubt.max() > _MAX_DOUBT:
        # Neither a colour of the scale nor a bright patch, which would look like an optimum.
        blank: dict[str, Any] = {"colors": _UNKNOWN, "hatches": ["////"]}
        unknown = ax.contourf(across, up, doubt.clip(max=1), [_MAX_DOUBT, 2], **blank)
        unknown.set(hatchcolor=GREY, edgecolor=_UNKNOWN, linewidth=1.2, hatch_linewidth=0.4)
        ax.fill([], [], facecolor=_UNKNOWN, hatch="////", hatchcolor=GREY, label="too few trials")
    bar = figure.colorbar(bands, label=axes.figure_text(f"Predicted {whole.name}", 40), pad=0.03)
    axes.space_ticks(bar.long_axis)

    style: dict[str, Any] = {"facecolor": "white", "edgecolor": INK, "linewidth": 0.4}
    drawn = _sample(outcome.rows)
    marks.dots(ax, x.positions(drawn), y.positions(drawn), label="trial", **style)
    failed = _sample(view.rows[view.rows["state"] == "failed"])
    style = {"facecolor": VERMILION, "marker": "x", "linewidth": 0.7, "label": "failed"}
    marks.dots(ax, x.positions(failed), y.positions(failed), alpha=1, **style)
    if product and (value := view.chosen_row[product.column].item()) > 0:
        label = axes.figure_text(f"the {view.chosen_label}'s {product.name}")
        ax.plot(across[0], value / across[0].clip(1e-300), "--", color=INK, lw=0.9, label=label)
    marks.star(ax, view.chosen_row, x, y, view.chosen_label)
    axes.dress(ax, "x", x)
    axes.dress(ax, "y", y)
    ax.set(xlim=x.from_unit([-0.015, 1.015]), ylim=y.from_unit([-0.015, 1.015]))
    marks.legend(figure)
    return figure
