"""Whole pages."""

import base64
import csv
import warnings
from dataclasses import replace
from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import synthetic
from hpes.errors import UserError
from hpes.goal import Bounds, Goal
from hpes.record import Choices, Range, Run
from hpes_analysis import plot, write_report

HOSTILE = '../"><script>alert(1)</script>{{ 1 / 0 }} $\\oops{$ 日本\n\x00'


class Page(HTMLParser):
    def __init__(self, studies, out):
        super().__init__()
        self.tags, self.text = [], ""
        with warnings.catch_warnings():
            # A user would see any of these on the terminal.
            warnings.simplefilter("error", UserWarning)
            warnings.simplefilter("error", RuntimeWarning)
            self.feed(write_report(studies, out).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def figures(out):
    return {path.stem for path in out.glob("*.png")}


def test_page_holds_every_figure_and_links_only_to_its_own_files(tmp_path):
    page = Page([synthetic.hpes_study()], tmp_path)
    assert figures(tmp_path) == {
        *("winner", "curves", "parameters", "importance", "interaction"),
        *("neurons", "measures", "history", "output", "spikes", "weights"),
    }
    embedded = {base64.b64decode(source.split(",")[1]) for source in page.values("src")}
    assert embedded == {path.read_bytes() for path in tmp_path.glob("*.png")}
    anchors = {f"#{name}" for name in page.values("id")}
    files = {path.name for path in tmp_path.iterdir()} - {"index.html"}
    assert set(page.values("href")) - anchors == {*files, "data:,"}
    assert len(pd.read_csv(tmp_path / "trials.csv")) == 60


def test_plot_gives_every_figure_of_the_page_and_names_them_when_asked_for_another():
    study = synthetic.hpes_study()
    for name in ("winner", "curves", "parameters", "neurons", "measures", "history", "spikes"):
        assert plot(study, name).axes
    figure = plot(study, "history")
    assert figure.axes[0].get_ylabel() == "Loss"
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert plot([study, replace(study, name="twin")], "comparison").axes
    with pytest.raises(UserError, match="no figure 'histroy'; did you mean history"):
        plot(study, "histroy")
    with pytest.raises(UserError, match=r"no figure 'importance'.*Too few trials to say"):
        plot(synthetic.hpes_study(3), "importance")
    with pytest.raises(UserError, match="give a study, its name or a list of them"):
        plot(pd.DataFrame(), "history")


def test_a_second_report_is_the_same_byte_for_byte(tmp_path):
    study = synthetic.study(lambda p, _: p["x"] * p["y"], dict.fromkeys("xy", Range(0, 1)), 25)
    first, second = (write_report([study], tmp_path / name).parent for name in "ab")
    assert {p.name: p.read_bytes() for p in first.iterdir()} == {
        p.name: p.read_bytes() for p in second.iterdir()
    }


def test_one_trial(tmp_path):
    page = Page([synthetic.hpes_study(1)], tmp_path)
    assert "Too few trials to say" in page.text
    assert "Too early to say, with 1 completed trial." in page.text
    assert "nan" not in page.text.split()


def test_all_trials_failed(tmp_path):
    page = Page([synthetic.study(lambda p, seed: 1 / 0, synthetic.HPES_SPACE, 8)], tmp_path)
    assert "No trial has completed. The first to fail gave: division by zero" in page.text
    assert "Of 8 trials that finished, 8 failed" in page.text
    assert not figures(tmp_path)


@pytest.mark.parametrize("finished", [0, 4])
def test_study_still_running(tmp_path, finished):
    study = synthetic.study(synthetic.hpes_like, synthetic.HPES_SPACE, finished + 2)
    running = [replace(trial, runs=[Run(0, "running")]) for trial in study.trials[finished:]]
    study = replace(study, trials=study.trials[:finished] + running, planned=60)
    page = Page([study], tmp_path)
    assert f"unfinished: {finished} of 60 trials are over" in page.text
    assert "2 running" in page.text
    assert "winner" not in page.text


def test_users_text_stays_text(tmp_path):
    def objective(params, seed):
        if seed == 3:
            raise ValueError(HOSTILE)
        return {"loss": params[HOSTILE], HOSTILE + "!": [0, 1], "=label": "=" + HOSTILE} | {
            HOSTILE + "?": [[0, 1], [1, 0]],
            "=" + HOSTILE: seed,
        }

    space = {HOSTILE: Range(0, 1), "_rule": Choices([HOSTILE, "=1+1"])}
    studies = [
        synthetic.rescored(
            synthetic.study(objective, space, 5, name=name, task=HOSTILE, fixed={HOSTILE: name}),
            objective,
            comparisons={"_" + HOSTILE: {}},
        )
        for name in (HOSTILE, HOSTILE.upper())
    ]
    out = tmp_path / "report"
    page = Page(studies, out)
    assert "script" not in {tag for tag, _ in page.tags}
    assert HOSTILE in page.text
    assert {path.parent for path in tmp_path.rglob("*.*")} == {out}
    assert len(list(out.glob("*trials.csv"))) == 2
    for table in out.glob("*.csv"):
        cells = (cell for row in csv.reader(table.open(encoding="utf-8")) for cell in row)
        assert not any(cell.startswith("=") for cell in cells)
    assert len(set(page.values("id"))) == len(page.values("id"))


VALUES = st.sampled_from(
    [0, 1, -2.5, 1e-300, 1e300, -1e300, True, "text", [], [1.0], [0.0, 2.0], [[0.0, 1.0]]]
)
DIMENSIONS = st.sampled_from(
    [
        Range(0, 1),
        Range(2, 2),
        Range(1e-30, 1e30, log=True),
        Range(1, 2, integer=True),
        Choices([None, 1, 2]),
        Choices([True, "auto", [1, 2]]),
        Choices([0, 1e-3, 10]),
    ]
)
NAMES = st.sampled_from(["self", "error", "neurons", "curve", "curve_time", "number", "best"])

GOALS = [
    Goal(),
    Goal({"loss": "max"}),
    Goal(constraints={"cost": Bounds(max=1)}),
    Goal({"loss": "min", "cost": "max"}),
]


# Shrinking a failure would draw hundreds of pages.
@settings(derandomize=True, max_examples=15, deadline=None, phases=[Phase.generate])
@given(
    space=st.dictionaries(NAMES, DIMENSIONS, max_size=2),
    results=st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=1, max_size=3),
    losses=st.lists(st.sampled_from([0.0, 1.0, -1.0, 1e-300, 1e300]), max_size=3),
    trials=st.sampled_from([1, 2, 7, 32]),
    rescored=st.booleans(),
    seeds=st.integers(1, 2),
    goal=st.sampled_from(GOALS),
)
def test_any_objective_gets_a_page(
    tmp_path_factory, space, results, losses, trials, seeds, rescored, goal
):
    def objective(params, seed):
        loss = {"loss": losses[seed % len(losses)], "cost": seed % 5} if losses else {}
        return results[seed % len(results)] | loss

    study = synthetic.study(objective, space, trials, seeds=seeds, goal=goal if losses else Goal())
    if rescored and study.best:
        study = synthetic.rescored(study, objective, comparisons={"control": {}})
    page = Page([study], tmp_path_factory.mktemp("report"))
    assert ("This study has no loss" in page.text) == (not losses)
    assert not {"nan", "inf"} & set(page.text.replace(".", " ").replace(",", " ").split())
