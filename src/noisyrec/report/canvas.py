"""What all figures share: their look, a grid of panels, one legend, and the files."""

import hashlib
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers survive grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvP"
PANEL_INCHES = (3.4, 2.5)
MAX_ACROSS = 4
# Past this, a figure is unreadable, and its table has the rest.
MAX_PANELS = 24
DPI = 250
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "text.parse_math": False,  # A dataset's name may hold a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
RULE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "linestyle": "--"}


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    figure: Figure

    def save(self, folder: Path) -> None:
        # Laid out once, not again for each format.
        self.figure.draw_without_rendering()
        self.figure.set_layout_engine("none")
        box = self.figure.get_tightbbox().padded(0.05)
        self.figure.savefig(folder / f"{self.name}.png", dpi=DPI, bbox_inches=box)
        self.figure.savefig(
            folder / f"{self.name}.pdf", bbox_inches=box, metadata={"CreationDate": None}
        )


def file_name(text: str) -> str:
    """A user's word, made safe. One that had to change gets a suffix, which keeps it distinct."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", text)[:40]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def looks(lines: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        line: {"color": colour, "marker": marker, "markersize": 4.5, "label": line}
        for line, colour, marker in zip(lines, cycle(COLOURS), cycle(MARKERS))
    }


def panels(titles: Sequence[str], tall: int = 1) -> tuple[Figure, dict[str, np.ndarray]]:
    """For each title, `tall` axes above one another; for a single title, beside one another."""
    titles = list(titles)[:MAX_PANELS]
    bands = math.ceil(len(titles) / MAX_ACROSS)
    across = math.ceil(len(titles) / bands)
    shape = (1, tall) if len(titles) == 1 else (tall * bands, across)
    size = (PANEL_INCHES[0] * shape[1], PANEL_INCHES[1] * shape[0])
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(*shape, squeeze=False)
    stacks = grid.reshape(bands, tall, across).transpose(0, 2, 1).reshape(-1, tall)
    for axes in stacks[len(titles) :].flat:
        axes.remove()
    for title, stack in zip(titles, stacks, strict=False):
        stack[0].set_title(textwrap.fill(title, 40))
        for axes in stack:
            axes.grid(axis="y", color="0.92")
    return figure, dict(zip(titles, stacks, strict=False))


def add_legend(figure: Figure) -> None:
    handles: list[Any] = [one for axes in figure.axes for one in (*axes.lines, *axes.containers)]
    # Matplotlib's own legend would also drop a user's name that starts with an underscore.
    entries: dict[str, Any] = {
        label: handle
        for handle in handles
        if not re.fullmatch(r"_(child|container)\d+", label := str(handle.get_label()))
    }
    widest = 0.55 + 0.075 * max(map(len, entries), default=0)
    figure.legend(
        list(entries.values()),
        list(entries),
        loc="upper center",
        bbox_to_anchor=(0.53, 0),
        ncols=max(1, int(figure.get_figwidth() / widest)),
        frameon=False,
        columnspacing=1.2,
    )
