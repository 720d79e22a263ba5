"""The report: one page that holds its figures, and needs nothing else."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from noisyrec.report.canvas import Drawing, Look
from noisyrec.report.choice import NEEDS, Choices
from noisyrec.report.questions import data, decision, provenance, studied
from noisyrec.report.section import Section
from noisyrec.report.study import Study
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
    notices = [*study.provenance["notices"], *data.warnings(study), *provenance.warnings(study)]
    chosen = {one.setting for choice in choices.values() for one in choice.options if one.chosen}
    return templates.get_template("report.html").render(
        study=study,
        config_text=json.dumps(study.config, indent=2, ensure_ascii=False),
        introduction=list(studied.paragraphs(study)),
        notices=list(dict.fromkeys(notices)),
        choices=choices,
        needs=NEEDS,
        numbers={setting: number for number, setting in enumerate(choices.offered)},
        opens_with=[option.setting for option in choices.defaults],
        cards={one: decision.card(study, choices, one) for one in choices.offered if one in chosen},
        sections=sections,
    )


def section(own: Section, choices: Choices, exhibits: list[Shown], more: list[Shown]) -> Shown:
    """With the answer for each setting that the reader can choose, and at the most noise."""
    told = [option.setting for option in choices.defaults]
    noisiest = [one for choice in choices.values() for one in choice.noisiest if one not in told]
    answers = {one: list(own.answer(one)) for one in dict.fromkeys([*choices.offered, *noisiest])}
    return {name: getattr(own, name) for name in ("anchor", "title", "terms", "more_title")} | {
        "offered": [(one, answers[one], own.bars(one)) for one in choices.offered],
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
        "open": len(sheet.rows) <= OPEN_ROWS,
    }


def figure(drawing: Drawing, pictures: Iterable[Image.Image]) -> Shown:
    panels = [
        {"title": panel.title, "data": _encoded(picture), "size": picture.size}
        for panel, picture in zip(drawing.panels, pictures, strict=True)
    ]
    legend = [(label, look["color"], _swatch(look)) for label, look in drawing.legend.items()]
    return {name: getattr(drawing, name) for name in ("name", "caption", "across")} | {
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
