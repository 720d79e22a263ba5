"""The report: one page that holds its figures, and needs nothing else."""

import base64
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from noisyrec.analysis.decision.rule import SHIP, Wishes, ladder
from noisyrec.analysis.results.study import Study
from noisyrec.report.canvas import Drawing, Look
from noisyrec.report.choice import Choice, Choices, Region
from noisyrec.report.questions import data, decision, provenance, studied
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, Sheet

# A longer table starts folded, and one that is longer still is left to its file.
OPEN_ROWS, MAX_ROWS = 12, 600
_MARKERS = dict(zip("os^DvP*x", "●■▲◆▼✚★✕", strict=True))
_HOLLOW = dict(zip("os^DvP*", "○□△◇▽✜☆", strict=True))
# What the template is told of a figure, a table or a section.
Shown = dict[str, Any]


def render(study: Study, choices: Choices, sections: Sequence[Shown]) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page_data"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    named = [choice.decision for choice in choices.values() if choice.decision.option]
    templates.globals |= {
        "numbers": {setting: number for number, setting in enumerate(choices.offered)},
        "opens_with": choices.defaults,
        "opens_naming": [one.option.setting for one in named if one.option],
        "opens_shipping": [
            one.option.setting for one in named if one.option and one.verdict == SHIP
        ],
        "wishes": Wishes.of(study.config),
        "infinity": math.inf,
        "exactly": lambda value: (value, math.nextafter(value, math.inf)),
    }
    return templates.get_template("report.html").render(
        study=study,
        title=studied.title(study),
        config_text=json.dumps(study.config, indent=2, ensure_ascii=False),
        introduction=list(studied.paragraphs(study)),
        warnings=list(dict.fromkeys(data.warnings(study))),
        notices=[*_notices(study), *provenance.warnings(study)],
        decisions=[_decision(study, choice) for choice in choices.values()],
        words=decision,
        sections=sections,
    )


def _notices(study: Study) -> Iterator[str]:
    """Each text once, with its places unless it names them or holds for all."""
    places: dict[str, list[str]] = {}
    for notice in study.notices:
        own = places.setdefault(str(notice), [])
        if notice.dataset and notice.protocol and not notice.model:
            place = notice.dataset, notice.protocol
            own.append(study.places.get(place, ", ".join(place)))
    for text, names in places.items():
        everywhere = not names or set(names) == set(study.places.values())
        yield text if everywhere else f"On {'; '.join(dict.fromkeys(names))}: {text}"


def _decision(study: Study, choice: Choice) -> Shown:
    def words(region: Region) -> tuple[Any, ...]:
        wishes = region.wishes
        said = decision.verdict(choice, region.decision, wishes)
        return wishes.trust_server, wishes.max_epsilon, *said

    answers = []
    for (trust, least, headline, reason), alike in groupby(choice.regions, words):
        first, *_ = regions = list(alike)
        answers.append(
            {"headline": headline, "reason": reason, "trust": trust, "decision": first.decision}
            | {"epsilon": (least, first.epsilon_below), "setting": choice.subject(first.decision)}
            | {"loss": (first.wishes.tolerated_loss_pct, regions[-1].loss_below)}
        )
    options = [*choice.options.values()]
    named = dict.fromkeys(region.decision.option for region in choice.regions)
    return {
        "name": study.places[choice.place],
        "answers": answers,
        "further": decision.further(study, choice),
        "cards": {one.setting: decision.card(study, one) for one in named if one},
        "ladders": {trust: ladder(options, trust) for trust in (True, False)},
    }


def section(own: Section, choices: Choices, exhibits: list[Shown], more: list[Shown]) -> Shown:
    """With the answer for each setting that the reader can choose, and at the most noise."""
    noisiest = [one for choice in choices.values() for one in choice.noisiest]
    answers = {one: list(own.answer(one)) for one in dict.fromkeys([*choices.offered, *noisiest])}
    return {name: getattr(own, name) for name in ("anchor", "title", "terms", "more_title")} | {
        "offered": [(one, answers[one]) for one in choices.offered if answers[one]],
        "noisiest": [(one, answers[one]) for one in noisiest if answers[one]],
        "sentences": own.sentences,
        "exhibits": exhibits,
        "more": more,
    }


def table(own: ReportTable, sheet: Sheet) -> Shown:
    return {
        "table": own,
        "sheet": sheet,
        "blocks": sheet.blocks(0, MAX_ROWS),
        "cut": len(sheet.rows) > MAX_ROWS,
        "open": own.starts_open or len(sheet.rows) <= OPEN_ROWS,
    }


def figure(drawing: Drawing, pictures: Iterable[Image.Image]) -> Shown:
    panels = [
        {"title": panel.title, "data": _encoded(picture), "size": picture.size}
        | {"about": panel.about}
        | {"stars": {one: panel.in_percent(at, picture) for one, at in panel.points.items()}}
        for panel, picture in zip(drawing.panels, pictures, strict=True)
    ]
    legend = [(label, look["color"], _swatch(look)) for label, look in drawing.legend.items()]
    return {name: getattr(drawing, name) for name in ("name", "caption")} | {
        "panels": panels,
        "legend": legend,
    }


def _encoded(picture: Image.Image) -> str:
    content = io.BytesIO()
    small = picture.quantize(64, Image.Quantize.FASTOCTREE)
    # The background would otherwise be the mean of all that is nearly white.
    small.putpalette([255 if level > 250 else level for level in small.getpalette() or ()])
    small.save(content, "png")
    return base64.b64encode(content.getvalue()).decode()


def _swatch(look: Look) -> str:
    if "marker" in look:
        return (_HOLLOW if "mfc" in look else _MARKERS)[look["marker"]]
    return {"--": "╌╌", ":": "┈┈"}.get(look.get("linestyle", ""), "▬")
