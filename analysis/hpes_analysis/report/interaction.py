"""How two parameters act together: learning rate and S, or else the two that matter most."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.figure import Figure

from hpes_analysis import wording
from hpes_analysis.report import marks
from hpes_analysis.report.section import Plot, Section
from hpes_analysis.report.view import StudyView
from hpes_analysis.style import INK, PAGE_WIDTH, SEQUENTIAL, new_figure
from hpes_analysis.surrogate import PRODUCT, RATE, RATIO, Surrogate
from hpes_analysis.variables import Variable

_GRID = 61
_BANDS = 12
_ADDITIVE = 0.05  # an interaction with a smaller share of the variance is slight
_AS_GOOD = 0.02  # a model whose R² is within this of another's


def interaction(view: StudyView) -> Section | None:
    numeric = {p.column: p for p in view.parameters if not p.categories}
    if view.scored.empty or len(numeric) < 2 or isinstance(view.model, str):
        return None
    assert view.importances is not None
    ranked = [column for column in view.importances["parameter"] if column in numeric]
    is_hpes = RATE in numeric and RATIO in numeric
    x, y = (numeric[column] for column in ([RATE, RATIO] if is_hpes else ranked[:2]))

    table = surface(view.model, view.chosen_row, x, y)
    losses = view.loss.scaled(table["loss"]).reshape(_GRID, _GRID)
    share = round(interaction_share(losses), 2)
    answer = (
        f"{'Hardly' if share < _ADDITIVE else 'Yes'}: their interaction makes up {share:.0%} of "
        f"the variation in loss that the two cause. {_ridge(view, losses, x, y)}"
    )
    if view.product:
        answer += " " + _product_suffices(view, view.model, view.product)
    caption = (
        "The loss that the model predicts"
        + (f", with the other parameters at the {view.chosen_label}'s" * (len(view.parameters) > 2))
        + ". Trust it only where there are trials."
    )
    figure = surface_figure(table, x, y, view)
    plot = Plot("interaction", figure, table, caption)
    return Section("Interaction", f"Do {x.name} and {y.name} interact?", answer, plots=[plot])


def surface(model: Surrogate, point: pd.DataFrame, x: Variable, y: Variable) -> pd.DataFrame:
    """The predicted loss on a grid through `point`, with `x` changing fastest."""
    shares = np.linspace(0, 1, _GRID)
    across, up = (grid.ravel() for grid in np.meshgrid(x.from_unit(shares), y.from_unit(shares)))
    grid = {x.column: across, y.column: up}
    positions = [grid.get(p.column, p.positions(point).repeat(_GRID**2)) for p in model.parameters]
    return pd.DataFrame(grid | {"loss": model.loss.from_unit(model.predict(positions))})


def interaction_share(grid: np.ndarray) -> float:
    """The share of a grid's variance that effects of its rows and of its columns leave over."""
    additive = grid.mean(axis=0) + grid.mean(axis=1, keepdims=True)
    return float(np.var(grid - additive) / (np.var(grid) or 1))


def _ridge(view: StudyView, losses: np.ndarray, x: Variable, y: Variable) -> str:
    """Compares two values of `y` that have trials on both sides of them."""
    rows = np.quantile(y.to_unit(y.positions(view.scored)), [0.15, 0.85])
    best = losses[np.round(rows * (_GRID - 1)).astype(int)].argmin(axis=1) / (_GRID - 1)
    (x1, x2), (y1, y2) = (
        [wording.number(value, 2) for value in values]
        for values in (x.from_unit(best), y.from_unit(rows))
    )
    if x1 == x2:
        return f"The best {x.name} is about {x1}, whether {y.name} is {y1} or {y2}."
    return f"The best {x.name} is about {x1} where {y.name} is {y1}, and {x2} where it is {y2}."


def _product_suffices(view: StudyView, model: Surrogate, product: Variable) -> str:
    others = [p for p in view.parameters if p.column not in (RATE, RATIO)]
    simpler = Surrogate(view.scored, [*others, product], view.loss)
    enough = simpler.r_squared >= model.r_squared - _AS_GOOD
    return (
        f"Their product κS predicts the loss {'about as well as' if enough else 'less well than'} "
        f"the two do apart (R² of {simpler.r_squared:.2f} against {model.r_squared:.2f})."
    )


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
    ticks, tick_format = scale.ticks()
    bar = figure.colorbar(bands, label="Predicted loss", ticks=ticks, format=tick_format, pad=0.03)
    bar.minorticks_off()

    style = {"color": "white", "edgecolor": INK, "linewidth": 0.4, "label": "trial"}
    marks.dots(ax, x.positions(view.scored), y.positions(view.scored), **style)
    if view.product and (product := view.chosen_row[PRODUCT].item()) > 0:
        label = f"the {view.chosen_label}'s κS"
        ax.plot(
            across[0], product / across[0].clip(1e-300), "--", color=INK, linewidth=0.9, label=label
        )
    marks.star(ax, view.chosen_row, x, y, view.chosen_label)
    x.dress(ax, "x")
    y.dress(ax, "y")
    ax.set(xlim=x.from_unit([-0.015, 1.015]), ylim=y.from_unit([-0.015, 1.015]))
    marks.legend(figure)
    return figure
