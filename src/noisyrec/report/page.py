"""The report: one page that holds its figures, and needs nothing else."""

import base64
import json
import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from noisyrec.report import answers
from noisyrec.report.canvas import DPI
from noisyrec.report.choice import options
from noisyrec.report.study import Study
from noisyrec.report.table import Table, lay_out

_TEMPLATE = Path(__file__).parent / "page_data" / "report.html"
PIXELS_PER_INCH = 110
# A longer table starts folded, and one that is longer still is left to its file.
OPEN_ROWS, MAX_ROWS = 16, 1000


@dataclass(frozen=True)
class Question:
    anchor: str
    text: str
    answer: Callable[[Study], Iterable[str]]
    # Patterns of names.
    figures: str
    tables: str


QUESTIONS = (
    Question(
        "affected", "How many users are affected?", answers.affected, "impacted_users", "table4*"
    ),
    Question(
        "accuracy",
        "What accuracy is lost?",
        answers.accuracy,
        "recall figure1*",
        "table3* figure_data",
    ),
    Question(
        "popularity", "What happens to popularity bias?", answers.popularity, "figure2*", "table5*"
    ),
    Question("who-pays", "Who pays?", answers.who_pays, "who_pays_*", "who_pays"),
    Question("privacy", "How private is it really?", answers.real_privacy, "audit", "audit"),
    Question("mitigation", "Which mitigation helps?", answers.mitigation, "reranking", "reranking"),
    Question(
        "groups",
        "Which model serves each group?",
        answers.served,
        "demographics*",
        "best_model accuracy_by_group group_tests",
    ),
    Question("catalogue", "Which items get shown?", answers.catalogue, "", "catalogue providers"),
)


def report(
    study: Study, tables: Mapping[str, Table], captions: Mapping[str, str], figures: Path
) -> str:
    """`captions` are those of the PNG files in `figures`."""

    def matching(patterns: str, found: Iterable[str]) -> list[str]:
        return [
            name for pattern in patterns.split() for name in found if fnmatchcase(name, pattern)
        ]

    def shown(patterns: str) -> list[dict[str, Any]]:
        return [_table(tables[name]) for name in matching(patterns, tables)]

    sections = []
    for question in QUESTIONS:
        pictures = [
            _picture(figures / f"{name}.png", captions[name])
            for name in matching(question.figures, captions)
        ]
        sentences = list(question.answer(study))
        if sentences or pictures:
            without_dp = question.anchor == "accuracy" and study.private.empty
            sections.append(
                {"anchor": question.anchor, "sentences": sentences, "pictures": pictures}
                | {"title": "How accurate is each model?" if without_dp else question.text}
                | {"tables": shown(question.tables)}
            )
    datasets = study.table("datasets")
    warnings = [f"{row.dataset}: {row.warning}." for row in datasets.itertuples() if row.warning]
    page = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return page.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        config=study.config,
        provenance=study.provenance,
        config_text=json.dumps(study.config, indent=2, ensure_ascii=False),
        notices=[*study.provenance["notices"], *warnings],
        sections=sections,
        options=list(options(study)),
        has_dp=not study.private.empty,
        data_tables=shown("table1* account"),
        method_tables=shown("table2* published"),
    )


def _table(table: Table) -> dict[str, Any]:
    sheet = lay_out(table, intervals=True)
    return {
        "name": table.name,
        "caption": table.caption,
        "sheet": sheet,
        "rows": sheet.rows[:MAX_ROWS],
        "open": len(sheet.rows) <= OPEN_ROWS,
    }


def _picture(file: Path, caption: str) -> dict[str, Any]:
    content = file.read_bytes()
    [pixels] = struct.unpack_from(">I", content, 16)  # A PNG file's width.
    data = base64.b64encode(content).decode()
    return {"data": data, "caption": caption, "width": round(pixels / DPI * PIXELS_PER_INCH)}
