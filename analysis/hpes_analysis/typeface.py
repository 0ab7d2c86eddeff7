"""DejaVu Sans, which ships with Matplotlib, so that figures match on every machine."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from fontTools import subset
from matplotlib import font_manager, get_data_path

_WHOLE = "DejaVu Sans"
_EXCERPT = "DejaVu Sans excerpt"
_USUAL = [*range(0x20, 0x100), *range(0x391, 0x3CA), *map(ord, "⁻⁰¹²³⁴⁵⁶⁷⁸⁹−–…“”")]


@cache
def families() -> list[str]:
    """Latin and Greek as a font of their own, then the whole font for any other letter.

    Matplotlib parses all 6,000 glyphs of the whole font anew for each PDF, which takes about as
    long as all the drawing.
    """
    folder = tempfile.mkdtemp(prefix="hpes-font-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = str(Path(folder, "excerpt.ttf"))
    options = subset.Options(layout_features=["kern"], glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    with subset.load_font(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=_USUAL)
        subsetter.subset(font)
        font.save(path)
    entry = font_manager.FontEntry(path, name=_EXCERPT, weight=400, size="scalable")
    font_manager.fontManager.ttflist.append(entry)
    return [_EXCERPT, _WHOLE]
