"""Figs 1 and 2, and the talk's BCM curve: what the unsupervised term does at one synapse."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.optimize import curve_fit
from scipy.stats import pearsonr

from hpes_analysis.paper.claims import Claim
from hpes_analysis.paper.exhibit import OURS, Exhibit, Studies, reference
from hpes_analysis.plotting.style import BLUE, COLUMN_WIDTH, GREY, INK, VERMILION, new_figure
from hpes_analysis.statistics.intervals import Interval

BI_POO, KIRKWOOD, FIT = "Bi & Poo (2001)", "Kirkwood et al. (1996)", "exponential fit"
DELAY, FREQUENCY, CHANGE = "post_minus_pre_ms", "frequency_hz", "weight_change_percent"
CHANGE_LABEL = "Change in weight (%)"
ACTIVITIES = {"low": BLUE, "high": VERMILION}
WIDTH = 1.4 * COLUMN_WIDTH
MIN_CORRELATION = 0.5


def timing_table(studies: Studies) -> pd.DataFrame:
    """Our curve, scaled to peak at +100%, an exponential through each side, and the data."""
    measures = studies["fig1"].trials[0].runs[0].measures
    delays, changes = 1000 * np.array(measures["delay"]), np.array(measures["weight_change"])
    changes *= 100 / changes.max()

    def exponential(delay: np.ndarray, amplitude: float, tau: float) -> np.ndarray:
        return amplitude * np.exp(-np.abs(delay) / tau)

    fitted = np.empty_like(changes)
    for side in (delays < 0, delays > 0):
        guess = (changes[side].sum() / 10, 20.0)
        best, _ = curve_fit(exponential, delays[side], changes[side], guess)
        fitted[side] = exponential(delays[side], *best)
    parts = [
        pd.DataFrame({"source": OURS, DELAY: delays, CHANGE: changes}),
        pd.DataFrame({"source": FIT, DELAY: delays, CHANGE: fitted}),
        reference("bi_poo_2001").assign(source=BI_POO),
    ]
    return pd.concat(parts, ignore_index=True)


def draw_timing(table: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure(width=WIDTH, height=3.0)
    measured, ours, fit = (table[table.source == source] for source in (BI_POO, OURS, FIT))
    xy = {"x": DELAY, "y": CHANGE, "ax": axes}
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.axvline(0, color=GREY, linewidth=0.5)
    sns.scatterplot(measured, **xy, facecolor="none", edgecolor=INK, linewidth=0.7, label=BI_POO)
    sns.scatterplot(ours, **xy, color=BLUE, s=9, linewidth=0, label="Spiking BCM")
    for side, label in ((fit[DELAY] < 0, "Exponential fit"), (fit[DELAY] > 0, None)):
        sns.lineplot(fit[side], **xy, color=BLUE, linewidth=1, label=label)
    axes.set(xlabel="Post spike's time − pre spike's (ms)", ylabel=CHANGE_LABEL)
    axes.legend(loc="upper left")
    return figure


def frequency_table(studies: Studies) -> pd.DataFrame:
    """Our curves, each scaled to +20% at 100 Hz, and the data."""
    trials = sorted(studies["fig2"].trials, key=lambda trial: trial.params["theta"])
    parts = []
    for activity, trial in zip(ACTIVITIES, trials, strict=True):
        measures = trial.runs[0].measures
        changes = np.array(measures["weight_change"])
        curve = {FREQUENCY: measures["frequency"], CHANGE: 20 * changes / changes[-1]}
        parts.append(pd.DataFrame({"source": OURS, "activity": activity, **curve}))
    measured = reference("kirkwood_1996")
    activities = measured.pop("rearing").map({"dark": "low", "light": "high"})
    parts.append(measured.assign(source=KIRKWOOD, activity=activities))
    return pd.concat(parts, ignore_index=True)


def draw_frequency(table: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure(width=WIDTH, height=3.0)
    axes.axhline(0, color=GREY, linewidth=0.5)
    for (activity, colour), marker in zip(ACTIVITIES.items(), "os", strict=True):
        rows = table[table.activity == activity]
        ours, measured = rows[rows.source == OURS], rows[rows.source == KIRKWOOD]
        label = f"Spiking BCM, {activity} activity"
        sns.lineplot(ours, x=FREQUENCY, y=CHANGE, color=colour, marker=marker, label=label, ax=axes)
        axes.errorbar(
            measured[FREQUENCY],
            measured[CHANGE],
            measured.error_percent,
            fmt=marker,
            color=colour,
            markerfacecolor="white",
            elinewidth=0.7,
            label=f"Kirkwood et al., {activity} activity",
        )
    axes.set(xscale="log", xlabel="Frequency of pairing (Hz)", ylabel=CHANGE_LABEL)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="lower right")
    return figure


def bcm_table(studies: Studies) -> pd.DataFrame:
    activity = np.linspace(0, 1.5, 76)
    return pd.DataFrame({"activity_over_theta": activity, "change": activity * (activity - 1)})


def draw_bcm(table: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure(width=WIDTH)
    x, y = table.activity_over_theta, table.change
    axes.axhline(0, color=GREY, linewidth=0.5)
    sns.lineplot(x=x, y=y, color=INK, ax=axes)
    for where, colour, label in ((x >= 1, BLUE, "Potentiation"), (x <= 1, VERMILION, "Depression")):
        axes.fill_between(x, y, where=where, color=colour, alpha=0.3, linewidth=0, label=label)
    axes.set_xticks([0, 0.5, 1, 1.5], ["0", "θ/2", "θ", "3θ/2"])
    axes.set(xlabel="Postsynaptic activity, a", ylabel="Change in weight, a (a − θ) / θ²")
    axes.legend(loc="upper left")
    return figure


def claims(studies: Studies) -> list[Claim]:
    timing, frequency = timing_table(studies), frequency_table(studies)
    ours, measured = timing[timing.source == OURS], timing[timing.source == BI_POO]
    predicted = np.interp(measured[DELAY], ours[DELAY], ours[CHANGE])
    by_source = frequency.pivot(index=["activity", FREQUENCY], columns="source", values=CHANGE)
    pairs = by_source.dropna()
    shift = _crossing(by_source[OURS]["high"]) / _crossing(by_source[OURS]["low"])
    return [
        Claim(
            "Spiking BCM gives the STDP curve",
            "The correlation with Bi & Poo's measurements",
            "above",
            MIN_CORRELATION,
            None,
            _correlation(predicted, measured[CHANGE]),
        ),
        Claim(
            "Spiking BCM gives STDP's dependence on frequency",
            "The correlation with Kirkwood et al.'s measurements",
            "above",
            MIN_CORRELATION,
            None,
            _correlation(pairs[OURS], pairs[KIRKWOOD]),
        ),
        Claim(
            "Higher activity raises the frequency that potentiates",
            "The frequency of no change after high activity, over that after low,",
            "above",
            1,
            None,
            Interval(shift, shift, shift),  # nothing here is random
        ),
    ]


def _correlation(first: ArrayLike, second: ArrayLike) -> Interval:
    """With Fisher's interval: nine measurements are too few to resample."""
    result = pearsonr(first, second)
    return Interval(result.statistic, *result.confidence_interval())


def _crossing(changes: pd.Series) -> float:
    return float(np.exp(np.interp(0, changes, np.log(changes.index.to_numpy()))))


FIG1 = Exhibit(
    "fig1",
    "Fig 1. Spike timing",
    "Ten pairings at 5 Hz, scaled so that the largest change is +100%. The synapse's constants "
    "are the paper's. Nothing is random, so there are no intervals.",
    ("fig1",),
    timing_table,
    draw_timing,
)
FIG2 = Exhibit(
    "fig2",
    "Fig 2. Frequency",
    "Five pairings, with each curve scaled to +20% at 100 Hz. Activity sets θ; in the "
    "measurements, low activity is rearing in the dark. The bars are Kirkwood et al.'s.",
    ("fig2",),
    frequency_table,
    draw_frequency,
)
TALK_BCM = Exhibit(
    "talk-bcm",
    "The BCM curve",
    "The unsupervised term weakens the active synapses of a neuron that fires below its "
    "threshold θ, and strengthens them above it.",
    (),
    bcm_table,
    draw_bcm,
)
