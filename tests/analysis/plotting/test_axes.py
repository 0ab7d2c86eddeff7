from itertools import pairwise

from hypothesis import example, given, settings
from hypothesis import strategies as st

from hpes_analysis.plotting import axes, marks
from hpes_analysis.plotting.style import publication_style
from hpes_analysis.statistics.variables import Variable


@settings(derandomize=True, max_examples=15, deadline=None)
@given(low=st.floats(1e-9, 1e6), ratio=st.floats(1.001, 1e3), log=st.booleans())
@example(low=20, ratio=10, log=True)
@example(low=1e4, ratio=1.01, log=False)
@publication_style()
def test_ticks_of_a_narrow_panel_are_apart_and_true(low, ratio, log):
    figure, ((ax, *_),) = marks.panels(4)
    axes.dress(ax, "x", Variable("x", low, low * ratio, log))
    figure.draw_without_rendering()
    labels = ax.get_xticklabels()
    assert labels
    assert all(a.x1 < b.x0 for a, b in pairwise(label.get_window_extent() for label in labels))
    for label in labels:
        text = label.get_text().translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789"))
        is_power = not label.get_text()[-1].isascii()
        value = 10.0 ** int(text[2:]) if is_power else float(text)
        assert abs(value / (label.get_position()[0] or 1) - bool(value)) < 1e-9
