"""A few figures as bars with their intervals, which the page draws itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisyrec.evaluation.differences import Interval
from noisyrec.report.canvas import view
from noisyrec.report.table import Entry


@dataclass(frozen=True)
class Bars:
    caption: str
    # The table that has these figures.
    table: str
    # Under each heading, labels and their figures.
    blocks: Sequence[tuple[str, Mapping[str, Interval]]]
    style: str

    def laid_out(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        """With positions in percent of the width. A bar starts at 0."""
        figures = np.array([(0, 0, 0), *(one for _, rows in self.blocks for one in rows.values())])
        ends = view(*figures.T)

        def place(*numbers: float) -> tuple[float, float]:
            left, right = np.interp(sorted(np.nan_to_num(numbers)), ends, (0, 100)).round(1)
            return left, round(right - left, 1)

        for heading, rows in self.blocks:
            yield (
                heading,
                [
                    {"label": label, "entry": Entry.of(one, self.style), "zero": place(0, 0)[0]}
                    | {"bar": place(0, one.value), "whisker": place(one.low, one.high)}
                    for label, one in rows.items()
                ],
            )
