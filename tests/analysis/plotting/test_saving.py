import re
import zlib

import matplotlib as mpl
import pandas as pd
import pytest

from hpes_analysis.plotting.saving import save_figure
from hpes_analysis.plotting.style import new_figure, publication_style


def save(out):
    table = pd.DataFrame({"x": [0, 1], "y": [0.5, 0.25]})
    with publication_style():
        figure, (ax,) = new_figure()
        ax.plot(table["x"], table["y"])
    save_figure(figure, table, out, "line")
    return {path.name: path.read_bytes() for path in out.iterdir()}


def test_files_repeat_byte_for_byte_whatever_the_users_settings(tmp_path):
    first = save(tmp_path / "first")
    with mpl.rc_context({"lines.linestyle": ":", "savefig.transparent": True}):
        assert save(tmp_path / "second") == first
        assert mpl.rcParams["lines.linestyle"] == ":"
    assert first["line.csv"] == b"x,y\n0,0.5\n1,0.25\n"
    assert first["line.png"].startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error:Glyph")
def test_letters_beyond_latin_and_greek_are_drawn(tmp_path):
    with publication_style():
        figure, (ax,) = new_figure()
        ax.set_xlabel("κ скорость ≤")
    save_figure(figure, pd.DataFrame(), tmp_path, "letters")
    assert b"<0441>" in zlib_streams(tmp_path / "letters.pdf")


def zlib_streams(pdf):
    streams = re.findall(rb"stream\n(.*?)\nendstream", pdf.read_bytes(), re.DOTALL)
    return b"".join(map(zlib.decompress, streams))


def test_pdf_embeds_truetype_fonts_and_no_date(tmp_path):
    pdf = save(tmp_path)["line.pdf"]
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert b"CreationDate" not in pdf
