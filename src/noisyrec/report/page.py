"""The report: one page that holds its figures, and needs nothing else."""

import json
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from noisyrec.analysis.decision.rule import SHIP, Wishes
from noisyrec.analysis.results.study import Study
from noisyrec.report.canvas import Look
from noisyrec.report.choice import Choice, DecidedStudy
from noisyrec.report.questions import data, outlook, provenance, studied
from noisyrec.report.section import Section
from noisyrec.report.story import Story, rung_figures, tell, topics
from noisyrec.report.table import Sheet
from noisyrec.report.terminal import findings

_MARKERS = dict(zip("os^DvP*x", "●■▲◆▼✚★✕", strict=True))
# A kind of thing that follows the controls, and what it says.
Part = tuple[Hashable, ...]


class Variants:
    """Every part of every story. The page holds them all, and its script shows those that fit."""

    def __init__(self, study: DecidedStudy) -> None:
        self._numbers: dict[Part, int] = {}
        deciding = list(study.choices.values()) if study.decides else []
        self._opening = [at for one in deciding for at in self._numbered(one, one.wishes)]
        # What the script reads: the parts for the config's wishes, and those of each region.
        self.table = {"opening": self._opening, "datasets": [*map(self._regions, deciding)]}

    def _numbered(self, choice: Choice, wishes: Wishes) -> list[int]:
        parts = parts_of(choice, tell(choice, wishes))
        return [self._numbers.setdefault(part, len(self._numbers)) for part in parts]

    def _regions(self, choice: Choice) -> list[list[Any]]:
        found: list[list[Any]] = []
        for one in choice.regions:
            row = [one.trust_server, one.max_epsilon, self._numbered(choice, one)]
            if not found or found[-1][:3] != row:
                found.append([*row, one.tolerated_loss_pct])
        return found

    def of(self, *start: Hashable) -> list[Part]:
        """Return the parts that start like this."""
        return [part for part in self._numbers if part[: len(start)] == start]

    def when(self, *part: Hashable) -> Markup:
        """Return the attributes that show an element only while its part is told."""
        number = self._numbers.get(part, -1)
        return Markup(f' data-part="{number}"{"" if number in self._opening else " hidden"}')


def parts_of(choice: Choice, story: Story) -> Iterator[Part]:
    """Yield the parts of the page that a story shows."""
    place, option = choice.place, story.decision.option
    yield "verdict", place, story.headline, story.reason
    yield "steps", place, story.steps
    yield "forecast", place, story.forecast
    yield from (("remark", place, remark) for remark in story.remarks)
    for rung, standing in story.rungs:
        yield "rung", place, rung.user_epsilon, rung.setting, standing
    if option:
        yield "named", option.setting
        yield ("shipped" if story.decision.verdict == SHIP else "nearest"), option.setting
    else:
        yield "unnamed", place


def render(study: DecidedStudy, sections: Sequence[Section], sheets: Mapping[str, Sheet]) -> str:
    """Return the page. Its figures have been saved, and `sheets` has its tables by name."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page_data"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["prose"] = _prose
    templates.globals |= {
        "study": study,
        "variants": Variants(study),
        "wishes": Wishes.of(study.config),
        "sheets": sheets,
        "swatch": _swatch,
        "topics": topics,
        "rung_figures": rung_figures,
    }
    return templates.get_template("report.html").render(
        title=studied.title(study),
        config_text=json.dumps(study.config, indent=2, ensure_ascii=False),
        introduction=list(studied.paragraphs(study)),
        warnings=list(dict.fromkeys(data.warnings(study))),
        notices=[*_notices(study), *provenance.warnings(study)],
        nothing_to_ship=studied.nothing_to_ship(study),
        findings=[] if study.has_proof or not study.choices else list(findings(study, sections)),
        forecast_anchor=outlook.ANCHOR,
        sections=sections,
    )


def _notices(study: Study) -> Iterator[str]:
    """Yield each notice once, with its datasets unless it names them or holds for all."""
    places: dict[str, list[str]] = {}
    for notice in study.notices:
        own = places.setdefault(str(notice), [])
        if notice.dataset and notice.protocol and not notice.model:
            place = notice.dataset, notice.protocol
            own.append(study.places.get(place, ", ".join(place)))
    for text, names in places.items():
        everywhere = not names or set(names) == set(study.places.values())
        yield text if everywhere else f"On {'; '.join(dict.fromkeys(names))}: {text}"


def _prose(text: str) -> Markup:
    """Escape a sentence, and show what stands between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _swatch(look: Look) -> str:
    """Return the characters that stand for a line or a marker in the page's legend."""
    if "marker" in look:
        return _MARKERS[look["marker"]]
    return {"--": "╌╌", ":": "┈┈"}.get(look.get("linestyle", ""), "▬")
