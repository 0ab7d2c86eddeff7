"""What each part of the report hands to the page."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its files, and for `hpes_analysis.plot`."""
    draw: Callable[[], Figure]
    table: pd.DataFrame
    caption: str
    png: bytes | None = None
    """A picture that the page shows as it is, without drawing."""


@dataclass
class Section:
    """A question, its answer as computed from the data, and the evidence."""

    topic: str
    """A word for the page's list of contents."""
    question: str
    answer: str
    notes: list[str] = field(default_factory=list)
    """Reasons to doubt the answer."""
    tables: list[pd.DataFrame] = field(default_factory=list)
    """Their cells are text."""
    plots: list[Plot] = field(default_factory=list)
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Tables that stay folded under their titles."""
