"""How two parameters act together: the factors of a product, or else the two that matter most."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.figure import Figure

from hpes import wording
from hpes_analysis.plotting import marks
from hpes_analysis.plotting.style import INK, PAGE_WIDTH, SEQUENTIAL, VERMILION, new_figure
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.statistics.surrogate import Surrogate
from hpes_analysis.statistics.variables import Variable

_DOUBT = "standard error (share of the scale)"
_MAX_DOUBT = 0.1
_GRID = 61
_BANDS = 12
_MAX_DOTS = 300  # more would hide the map
_STRENGTHS = {0.05: "Hardly", 0.15: "A little", np.inf: "Yes"}  # below each share of the variance
_MATCHES = {0.02: "about as well as", 0.1: "nearly as well as", np.inf: "less well than"}  # R² lost


def interaction(view: StudyView) -> Section | None:
    numeric = {p.column: p for p in view.parameters if not p.categories}
    if view.scored.empty or len(numeric) < 2 or isinstance(view.model, str):
        return None
    assert view.importances is not None
    ranked = [column for column in view.importances["parameter"] if column in numeric]
    products, aliases = view.study.description.products, view.study.description.aliases
    pairs = [*products.values(), *([n, products[p][1]] for n, p in aliases.items()), ranked[:2]]
    x, y = (numeric[column] for column in next(p for p in pairs if numeric.keys() >= set(p)))

    table = surface(view.model, view.chosen_row, x, y)
    losses = view.loss.scaled(table["loss"]).reshape(_GRID, _GRID)
    share = round(interaction_share(losses), 2)
    answer = (
        f"{_grade(_STRENGTHS, share)}: their interaction makes up {share:.0%} of "
        f"the variation in loss that the two cause. {_ridge(view, losses, x, y)}"
    )
    if view.product:
        answer += " " + _product_suffices(view, view.model, view.product)
    is_veiled = bool(table[_DOUBT].max() > _MAX_DOUBT)
    caption = (
        "The loss that the model predicts"
        + (f", with the other parameters at the {view.chosen_label}'s" * (len(view.parameters) > 2))
        + "."
        + " It is pale where there are too few trials to trust it." * is_veiled
        + " The marks are a sample of the trials." * (len(view.table) > _MAX_DOTS)
        + view.stopped_caption
    )
    figure = surface_figure(table, x, y, view)
    plot = Plot("interaction", figure, table, caption)
    return Section("Interaction", f"Do {x.name} and {y.name} interact?", answer, plots=[plot])


def _grade(words: dict[float, str], value: float) -> str:
    return next(word for limit, word in words.items() if value < limit)


def surface(model: Surrogate, point: pd.DataFrame, x: Variable, y: Variable) -> pd.DataFrame:
    """The predicted loss on a grid through `point`, with `x` changing fastest."""
    shares = np.linspace(0, 1, _GRID)
    across, up = (grid.ravel() for grid in np.meshgrid(x.from_unit(shares), y.from_unit(shares)))
    grid = {x.column: across, y.column: up}
    return pd.DataFrame(
        grid | {"loss": model.through(point, grid), _DOUBT: model.doubt(point, grid)}
    )


def interaction_share(grid: np.ndarray) -> float:
    """The share of a grid's variance that effects of its rows and of its columns leave over."""
    additive = grid.mean(axis=0) + grid.mean(axis=1, keepdims=True)
    return float(np.var(grid - additive) / (np.var(grid) or 1))


def _ridge(view: StudyView, losses: np.ndarray, x: Variable, y: Variable) -> str:
    """Compares two values of `y` that have trials on both sides of them."""
    rows = np.quantile(y.to_unit(y.positions(view.modelled)), [0.15, 0.85])
    best = losses[np.round(rows * (_GRID - 1)).astype(int)].argmin(axis=1) / (_GRID - 1)
    (x1, x2), (y1, y2) = (
        [wording.number(value, 2) for value in values]
        for values in (x.from_unit(best), y.from_unit(rows))
    )
    if x1 == x2:
        return f"The best {x.name} is about {x1}, whether {y.name} is {y1} or {y2}."
    return f"The best {x.name} is about {x1} where {y.name} is {y1}, and {x2} where it is {y2}."


def _product_suffices(view: StudyView, model: Surrogate, product: Variable) -> str:
    others = [p for p in view.parameters if p.column not in product.factors]
    simpler = Surrogate(view.evidence, [*others, product], view.loss)
    match = _grade(_MATCHES, model.r_squared - simpler.r_squared)
    return (
        f"Their product {product.name} predicts the loss {match} the two do apart "
        f"(R² of {simpler.r_squared:.2f} against {model.r_squared:.2f})."
    )


def _sample(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.sample(min(len(trials), _MAX_DOTS), random_state=0)


def surface_figure(table: pd.DataFrame, x: Variable, y: Variable, view: StudyView) -> Figure:
    figure, (ax,) = new_figure(width=0.65 * PAGE_WIDTH, height=3.2)
    across, up, losses = (
        table[c].to_numpy().reshape(_GRID, -1) for c in (x.column, y.column, "loss")
    )
    losses = losses.clip(view.loss.low, view.loss.high)
    low = losses.min()
    scale = replace(view.loss, low=low, high=max(losses.max(), low + 1e-6 * (view.loss.high - low)))
    norm = (colors.LogNorm if scale.log else colors.Normalize)(scale.low, scale.high)
    levels = scale.from_unit(np.linspace(-1e-6, 1 + 1e-6, _BANDS + 1))
    bands = ax.contourf(across, up, losses, levels, norm=norm, cmap=f"{SEQUENTIAL}_r")
    bands.set_edgecolor("face")  # PDF viewers show seams otherwise
    doubt = table[_DOUBT].to_numpy().reshape(_GRID, -1).clip(max=1)
    ax.contourf(across, up, doubt, [_MAX_DOUBT, 2], colors="white", alpha=0.55)
    ticks, tick_format = scale.ticks()
    bar = figure.colorbar(bands, label="Predicted loss", ticks=ticks, format=tick_format, pad=0.03)
    bar.minorticks_off()

    style = {"color": "white", "edgecolor": INK, "linewidth": 0.4, "label": "trial"}
    drawn = _sample(view.evidence)
    marks.dots(ax, x.positions(drawn), y.positions(drawn), **style)
    failed = _sample(view.table[view.table["state"] == "failed"])
    style = {"color": VERMILION, "marker": "x", "linewidth": 0.7, "alpha": 1, "label": "failed"}
    marks.dots(ax, x.positions(failed), y.positions(failed), **style)
    if view.product and (product := view.chosen_row[view.product.column].item()) > 0:
        label = f"the {view.chosen_label}'s {view.product.name}"
        ax.plot(
            across[0], product / across[0].clip(1e-300), "--", color=INK, linewidth=0.9, label=label
        )
    marks.star(ax, view.chosen_row, x, y, view.chosen_label)
    x.dress(ax, "x")
    y.dress(ax, "y")
    ax.set(xlim=x.from_unit([-0.015, 1.015]), ylim=y.from_unit([-0.015, 1.015]))
    marks.legend(figure)
    return figure
