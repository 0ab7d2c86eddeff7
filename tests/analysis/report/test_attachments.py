import numpy as np
from matplotlib.figure import Figure

import hpes
import synthetic
from hpes.attachments import Attachments, collecting, pack
from hpes.record import Range
from hpes_analysis import plot, write_report
from hpes_analysis.report.sections.attachments import attachments
from hpes_analysis.report.view import StudyView


def study(measures=lambda seed: {}, **attached):
    def objective(params, seed):
        return {"loss": params["x"]} | measures(seed)

    with collecting(True) as files:
        for name, value in attached.items():
            hpes.attach(name, value)
    searched = synthetic.study(objective, {"x": Range(0, 1)}, 1)
    return synthetic.rescored(searched, objective, replay=Attachments(pack(files)), seeds=[1, 3])


def test_matrix_is_drawn_for_the_first_seed_and_as_a_mean():
    won = study(lambda seed: {"confusion": [[seed, 0], [0, 1]]})
    first, mean, _ = plot(won, "matrix-confusion").axes
    assert first.images[0].get_array().tolist() == [[1, 0], [0, 1]]
    assert mean.images[0].get_array().tolist() == [[2, 0], [0, 1]]


def test_each_attachment_is_drawn_as_what_it_is_or_else_listed():
    spikes = 1000.0 * (np.random.default_rng(0).random((500, 300)) < 0.05)
    won = study(
        trace=np.ones((100, 2)).cumsum(axis=0),
        Trace=np.arange(3),
        spikes=spikes,
        weights=np.eye(300),
        cube=np.zeros((2, 2, 2)),
        words=np.array(["a", "b"]),
        broken=np.array([1, np.nan]),
    )
    section = attachments(StudyView(won))
    tables = {each.name: each.table for each in section.plots}
    assert list(tables["attachment-trace"]["column"].unique()) == [0, 1]
    assert list(tables["attachment-trace-2"]["value"]) == [0, 1, 2]
    assert spikes[tables["attachment-spikes"]["time"], tables["attachment-spikes"]["neuron"]].all()
    assert tables["attachment-weights"]["first seed"].sum() == 200
    assert section.tables[0].to_numpy().tolist()[-3:] == [
        ["cube", "2 × 2 × 2", "0", "not drawn"],
        ["words", "2", "no real, finite numbers", "not drawn"],
        ["broken", "2", "1; 1 not finite", "attachment-broken"],
    ]
    assert all(each.draw().axes for each in section.plots)


def test_attached_figure_reaches_the_page_as_it_is(tmp_path):
    figure = Figure(figsize=(1, 1))
    figure.subplots()
    won = study(sketch=figure)
    write_report(won, str(tmp_path))
    png = won.winner.score.attachments["sketch"].png
    assert (tmp_path / "attachment-sketch.png").read_bytes() == png
    assert plot(won, "attachment-sketch").axes[0].images
