"""Studies of known functions, built in memory, for the tests of the analysis."""

from dataclasses import replace

import numpy as np

from hpes.record import Choices, Definition, Range, Run, Score, Study, Trial, Winner
from hpes.space import active
from hpes.task import Description

HPES_SPACE = {
    "neurons_per_dimension": Range(10, 100, integer=True),
    "learning_rate": Range(1e-5, 1e-1, log=True),
    "supervision_ratio": Range(0.0, 1.0),
}
DESCRIPTION = Description(
    {
        "supervised_rate": "supervised rate κS",
        "supervision_ratio": "supervision ratio S",
        "curve": "test error",
    },
    {"κS": ["learning_rate", "supervision_ratio"]},
    {"supervised_rate": "κS"},
)
FINAL_SEEDS = range(10**6, 10**6 + 10)


def hpes_like(params, seed):
    """Depends on the learning rate and S only through their product, which is best at 0.001."""
    rate = params["learning_rate"] * params["supervision_ratio"]
    neurons = params["neurons_per_dimension"]
    floor = 1.2 / neurons**0.5 * np.random.default_rng(seed).lognormal(0, 0.04)
    times = np.linspace(0, 80, 11)
    if params.get("control"):
        curve = np.full(11, 0.8 * floor)
    else:
        error = floor + (1 - floor) * (1 - np.exp(-(np.log10(rate / 1e-3) ** 2) / 3))
        curve = error + (1 - error) * np.exp(-times / 8)
    return {
        "loss": float(curve[-1] * 1.1 ** np.log2(neurons / 25)),
        "error": float(curve[-1]),
        "curve": curve.tolist(),
        "curve_time": times.tolist(),
    }


def run(objective, params, seed):
    try:
        measures = objective(params, seed)
    except Exception as error:
        return Run(seed, "failed", reason=str(error), seconds=0.5)
    measures = measures if isinstance(measures, dict) else {"loss": float(measures)}
    return Run(seed, "done", measures, seconds=0.5, versions={"hpes": "0.1.0"})


def draw(dimension, rng):
    if isinstance(dimension, Choices):
        return dimension.choices[rng.integers(len(dimension.choices))]
    if dimension.log:
        return float(np.exp(rng.uniform(np.log(dimension.low), np.log(dimension.high))))
    value = float(rng.uniform(dimension.low, dimension.high))
    return round(value) if dimension.integer else value


def study(objective, space, trials, *, name="study", task="task", seeds=1, seed=0, **definition):
    """A random search, not yet rescored."""
    rng = np.random.default_rng(seed)
    records = []
    for number in range(trials):
        params = active(space, {key: draw(dimension, rng) for key, dimension in space.items()})
        runs = [run(objective, params, number * seeds + i) for i in range(seeds)]
        records.append(Trial(number, params, runs, _derived(params)))
    definition = {"fixed": {}, "sampler": "random", **definition}
    defined = Definition(task, "1", space=space, seeds=seeds, seed=seed, **definition)
    return Study(name, defined, trials, records, description=DESCRIPTION)


def rescored(searched, objective, *, comparisons=None, seeds=FINAL_SEEDS, replay=None, **winner):
    """`comparisons` maps a label to the parameters that differ from the winner's."""
    best = searched.best_trial

    def score(label, params):
        runs = [run(objective, params, seed) for seed in seeds]
        return Score(label, best.number, params, runs, _derived(params))

    won = replace(score("winner", best.params), attachments=replay or {})
    rivals = [
        replace(score(label, best.params | change), baseline=won.runs)
        for label, change in (comparisons or {}).items()
    ]
    front = [
        won
        if point.trial == best.number
        else replace(point, runs=score(point.label, point.params).runs)
        for point in searched.front
    ]
    return replace(searched, winner=Winner(won, [won], rivals, front=front, **winner))


def hpes_study(trials=60, **options):
    searched = study(hpes_like, HPES_SPACE, trials, **options)
    rate = searched.best_trial.derived["κS"]
    comparisons = {
        "control": {"control": True},
        "S = 1 at the same κS": {"learning_rate": rate, "supervision_ratio": 1.0},
    }
    return rescored(searched, hpes_like, comparisons=comparisons, replay=replay())


def replay(**changes):
    """The output is 0.1 from a target whose RMS is 0.5, and 10 neurons fire at 20 Hz."""
    time = np.linspace(0, 1, 101)
    target = np.tile(0.5 * (-1.0) ** (np.arange(101) // 10), (2, 1)).T
    arrays = {
        "time": time,
        "target": target,
        "output": target + 0.1,
        "spike_times": np.tile(np.arange(20) / 20, 10),
        "spike_neurons": np.repeat(np.arange(10), 20),
        "weights_before": np.zeros((4, 6)),
        "weights_after": np.full((4, 6), 0.25),
    }
    return {name: array for name, array in (arrays | changes).items() if array is not None}


def _derived(params):
    if HPES_SPACE.keys() <= params.keys():
        return {"κS": params["learning_rate"] * params["supervision_ratio"]}
    return {}
