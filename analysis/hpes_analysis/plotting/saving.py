"""Saves a figure as PNG and PDF, beside the table that it shows."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from fontTools import subset
from matplotlib.figure import Figure

from hpes_analysis.export import replace_file, write_csv
from hpes_analysis.plotting.style import PAGE_WIDTH, publication_style


@dataclass(frozen=True)
class SavedFigure:
    """What a page needs to show a figure and to link to its files."""

    name: str
    png: bytes
    width: float | None = None
    """As a share of the page's width, so that text has one size in every figure."""
    formats: tuple[str, ...] = ("pdf", "png", "csv")

    @property
    def data_uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@publication_style()
def save_figure(figure: Figure, table: pd.DataFrame, out: Path, name: str) -> SavedFigure:
    """Writes `name.png`, `name.pdf` and `name.csv` in the folder `out`."""
    out.mkdir(parents=True, exist_ok=True)
    if layout := figure.get_layout_engine():
        # Left in place, the engine would run again, after a draft drawing, for each format.
        layout.execute(figure)
        figure.set_layout_engine(None)
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    with _without_layout_tables():
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    replace_file(out / f"{name}.png", png.getvalue())
    replace_file(out / f"{name}.pdf", pdf.getvalue())
    write_csv(table, out / f"{name}.csv")
    return SavedFigure(name, png.getvalue(), min(1.0, figure.get_figwidth() / PAGE_WIDTH))


def save_image(png: bytes, out: Path, name: str) -> SavedFigure:
    """For a figure that is only a picture. Writes `name.png` in the folder `out`."""
    replace_file(out / f"{name}.png", png)
    return SavedFigure(name, png, formats=("png",))


@contextmanager
def _without_layout_tables() -> Iterator[None]:
    """A PDF places each glyph itself, so its fonts need no tables for kerning or ligatures.

    Matplotlib has no setting to drop them, and cutting them down takes a third of a report's time.
    """
    usual = subset.Options

    class Lean(subset.Options):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "kern"]

    subset.Options = Lean
    try:
        yield
    finally:
        subset.Options = usual
