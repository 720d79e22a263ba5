"""What a question's module hands to the page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from noisyrec.analysis.results.keys import Cell
from noisyrec.report.canvas import Drawing
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.table import ReportTable

Exhibit = Drawing | ReportTable


@dataclass(frozen=True)
class Section:
    """One question of the report, with its answers, tables and figures."""

    anchor: str
    title: str
    # The terms that first appear here, explained.
    terms: str = ""
    # The answer for one setting with DP. The page shows that of the setting that the reader chose.
    answer: Callable[[DecidedStudy, Cell], Iterable[str]] = lambda *_: ()
    # What holds whichever setting is chosen.
    sentences: Sequence[str] = ()
    # In the measure of the sentences.
    exhibits: Sequence[Exhibit] = ()
    # Other measures, which start folded under this title.
    more: Sequence[Exhibit] = ()
    more_title: str = "The measures of Müllner et al. 2024"
    # A study with nothing to ship ends with the sentences of the sections that name a topic here.
    finding: str = ""

    def answers(self, study: DecidedStudy, settings: Iterable[Cell]) -> dict[Cell, list[str]]:
        """Return the sentences for each of the settings that this question has an answer for."""
        return {one: said for one in settings if (said := [*self.answer(study, one)])}
