"""Matplotlib's own font, cut down to the letters that most figures use.

Each PDF file embeds a subset of its font. Taking that from the whole font, with its 6,000 glyphs
and their layout tables, costs more than drawing a small figure.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset, ttLib  # type: ignore[import-untyped]
from matplotlib import font_manager

_WHOLE, _SMALL = "DejaVu Sans", "noisyrec"
_LETTERS = "".join(map(chr, range(32, 256))) + "εδΔ→\N{MINUS SIGN}…"


def families() -> list[str]:
    """Any other letter comes from the whole font."""
    _registered()
    return [_SMALL, _WHOLE]


@cache
def _registered() -> TemporaryDirectory[str]:
    """The cache keeps the folder until the process ends."""
    options = subset.Options(hinting=False, notdef_outline=True, legacy_kern=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter, folder = subset.Subsetter(options), TemporaryDirectory()
    subsetter.populate(text=_LETTERS)
    file = Path(folder.name) / "font.ttf"
    with ttLib.TTFont(font_manager.findfont(_WHOLE), recalcTimestamp=False) as font:
        subsetter.subset(font)
        font.save(file)
    entry = font_manager.FontEntry(fname=str(file), name=_SMALL, weight=400, size="scalable")
    font_manager.fontManager.ttflist.append(entry)
    return folder
