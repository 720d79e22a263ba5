"""What all figures share: their look, a grid of panels, one legend, and the files.

Panels have fixed margins. That spares Matplotlib's layout, which costs more than the drawing, and
lets the page show each panel as a picture of its own, so that they wrap on a narrow screen.
"""

import base64
import hashlib
import io
import math
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from noisyrec.analysis.results.keys import Cell

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers survive grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvP"
# In inches.
WIDTH, PLOT_HEIGHT, LEFT, RIGHT, BELOW, TEXT_LINE = 3.4, 1.8, 0.7, 0.15, 0.5, 0.17
# Two panels fill a paper's width, so a figure is printed at about its own size.
MAX_ACROSS = 2
# Past this, a figure is unreadable, and its table has the rest.
MAX_PANELS = 24
DPI = 250
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "lines.markersize": 4.5,
    "text.parse_math": False,  # A dataset's name may hold a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "ps.fonttype": 42,  # Matplotlib 3.11 otherwise embeds a PDF's font twice, which is slow.
    "text.hinting": "no_hinting",  # It is slow, and of no use at this resolution.
    "svg.fonttype": "none",  # Its text stays text, which can be edited.
    "svg.hashsalt": "noisyrec",  # The same figure gives the same file.
}
# Matplotlib's keywords for a line or its markers.
Look = dict[str, Any]
RULE: Look = {"color": "#737373", "linewidth": 0.8, "linestyle": "--"}
STAR: Look = {"color": "#000000", "marker": "*", "markersize": 15, "mfc": "none", "linestyle": ""}
T = TypeVar("T")


@dataclass
class Panel:
    """One plot of a figure, which the page shows as a picture of its own."""

    title: str
    axes: Axes
    height: float
    left: float
    # The page shows it only while this setting is chosen.
    about: Cell | None = None
    # Where each setting lies, for the page to mark the chosen one.
    points: dict[Cell, tuple[float, float]] = field(default_factory=dict)
    # Once the figure is saved: the picture as a PNG file in base 64, and its size in pixels.
    picture: str = ""
    size: tuple[int, int] = (0, 0)

    def keep(self, picture: Image.Image) -> None:
        content = io.BytesIO()
        picture.save(content, "png")
        self.picture, self.size = base64.b64encode(content.getvalue()).decode(), picture.size

    def in_percent(self, setting: Cell) -> tuple[float, float]:
        """Return a setting's place in the picture, from the left and from the bottom."""
        x, y = self.axes.transLimits.transform(self.points[setting])
        across = (self.left + x * (WIDTH - self.left - RIGHT)) / WIDTH
        up = (BELOW + y * self.height) * DPI / self.size[1]
        return round(100 * across, 2), round(100 * up, 2)


class Drawing:
    """A figure of the report: its panels, their one legend, and its caption."""

    def __init__(self, name: str, caption: str) -> None:
        self.name, self.caption = name, caption
        self.figure = Figure(dpi=DPI)
        self.panels: list[Panel] = []
        self.legend: dict[str, Look] = {}
        # The files mark these settings. The page has stars of its own, which follow its controls.
        self.starred: list[Cell] = []

    @property
    def empty(self) -> bool:
        return not self.panels

    def fitting(self, wanted: Iterable[T], panels_each: int = 1) -> list[T]:
        """Return as many of the wanted cases as there is room for, and note any that are cut."""
        wanted, room = list(wanted), MAX_PANELS // panels_each
        if len(wanted) > room:
            self.caption += f" It shows {room} of {len(wanted)} cases; the table has them all."
        return wanted[:room]

    def panel(self, *title: str, height: float = PLOT_HEIGHT, left: float = LEFT) -> Axes:
        """Add a panel. Each part of its title starts a new line."""
        axes = self.figure.add_axes((0, 0, 1, 1))
        lines = [line for part in title for line in textwrap.wrap(part, 42, max_lines=3)]
        # Centred on the whole panel, not on its plot.
        axes.set_title("\n".join(lines), x=(WIDTH / 2 - left) / (WIDTH - left - RIGHT))
        axes.locator_params(nbins=5)
        axes.xaxis.set_label_coords(0.5, -0.27 / height)
        axes.yaxis.set_label_coords((0.2 - left) / (WIDTH - left - RIGHT), 0.5)
        self.panels.append(Panel(", ".join(filter(None, title)), axes, height, left))
        return axes

    def key(self, label: str, look: Look) -> Look:
        """Put a look in the legend, and hand it back to draw with."""
        return self.legend.setdefault(label, look)

    def save(self, folder: Path, data_line: str) -> None:
        """Write the files, with the caption and `data_line` below."""
        boxes = self._arrange(f"{self.caption} {data_line}")
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()
        picture = _in_few_colours(canvas)
        for panel, box in zip(self.panels, boxes, strict=True):
            panel.keep(picture.crop(tuple(round(DPI * inches) for inches in box)))  # type: ignore[arg-type]
            for point in filter(None, map(panel.points.get, self.starred)):
                panel.axes.draw_artist(*panel.axes.plot(*point, **STAR))
        picture = _in_few_colours(canvas) if self.starred else picture
        picture.save(folder / f"{self.name}.png", dpi=(DPI, DPI))
        self.figure.savefig(folder / f"{self.name}.svg", metadata={"Date": None})
        self.figure.savefig(folder / f"{self.name}.pdf", metadata={"CreationDate": None})

    def _arrange(self, footer: str) -> list[tuple[float, float, float, float]]:
        """Place the panels, and return each one's left, top, right and bottom edge in inches."""
        across = min(len(self.panels), MAX_ACROSS)
        title_lines = max(panel.axes.get_title().count("\n") + 1 for panel in self.panels)
        margins = 0.15 + TEXT_LINE * title_lines + BELOW
        boxes, top = [], 0.0
        for start in range(0, len(self.panels), across):
            heights = [panel.height + margins for panel in self.panels[start : start + across]]
            boxes += [
                (WIDTH * at, top, WIDTH * (at + 1), top + one) for at, one in enumerate(heights)
            ]
            top += max(heights)
        width, inches = WIDTH * across, self.figure.dpi_scale_trans
        lines = textwrap.wrap(footer, int(17.5 * width) - 3)
        self.figure.text(
            0.1, 0.08, "\n".join(lines), size=7, color="0.3", va="bottom", transform=inches
        )
        below = 0.1 + 0.125 * len(lines)
        height = top + below + self._add_legend(width, below)
        self.figure.set_size_inches(width, height)
        for panel, (left, _, _, bottom) in zip(self.panels, boxes, strict=True):
            corner = left + panel.left, height - bottom + BELOW
            size = WIDTH - panel.left - RIGHT, panel.height
            panel.axes.set_position(tuple(np.divide(corner + size, (width, height) * 2)))
        return boxes

    def _add_legend(self, width: float, below: float) -> float:
        """Add the legend so many inches from the bottom, and return its height."""
        if not self.legend:
            return 0
        labels = [
            textwrap.wrap(label, int(13 * width) - 8, max_lines=3) or [""] for label in self.legend
        ]
        widest = 0.6 + 0.07 * max(len(line) for lines in labels for line in lines)
        columns = max(1, int(width / widest))
        self.figure.legend(
            [Line2D([], [], **look) for look in self.legend.values()],
            # Matplotlib would drop a user's name that starts with an underscore.
            [" " + "\n ".join(lines) for lines in labels],
            loc="lower center",
            bbox_to_anchor=(width / 2, below),
            bbox_transform=self.figure.dpi_scale_trans,
            ncols=columns,
            frameon=False,
            columnspacing=1.2,
            handletextpad=0.4,
        )
        return 0.12 + math.ceil(len(labels) / columns) * (0.04 + TEXT_LINE * max(map(len, labels)))


def _in_few_colours(canvas: FigureCanvasAgg) -> Image.Image:
    """Return what has been drawn in 256 colours, which makes a small file quickly."""
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture = picture.quantize(method=Image.Quantize.FASTOCTREE)
    # The background would otherwise be the mean of all that is nearly white.
    picture.putpalette([255 if level > 250 else level for level in picture.getpalette() or ()])
    return picture


def file_name(text: str) -> str:
    """Make a user's word safe in a file name. A suffix keeps a changed word distinct."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", text)[:40]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def looks(lines: Iterable[T]) -> dict[T, Look]:
    """Give each line a colour and a marker of its own."""
    return {
        line: {"color": colour, "marker": marker}
        for line, colour, marker in zip(lines, cycle(COLOURS), cycle(MARKERS))
    }


def offsets(count: int) -> Iterator[float]:
    """Return the shifts that set points or bars apart which share a tick."""
    return ((at - (count - 1) / 2) * 0.7 / count for at in range(count))


def view(figures: Any, *marks: float) -> tuple[float, float]:
    """Return an axis' limits for figures with their intervals, and for further `marks`.

    The limits stretch for the intervals only while the values stay apart.
    """
    values, lows, highs = np.array([*figures, *((one,) * 3 for one in marks)]).reshape(-1, 3).T
    if not len(values := values[np.isfinite(values)]):
        return 0, 1
    least, most = values.min(), values.max()
    spread = (most - least) or abs(most) or 1
    room = max(spread / 3, 0.25 * max(abs(least), abs(most)))
    low = max(np.fmin.reduce(np.append(lows, least)), least - room)
    high = min(np.fmax.reduce(np.append(highs, most)), most + room)
    return low - 0.05 * spread, high + 0.05 * spread
