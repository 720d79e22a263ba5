"""Tables as Markdown and as LaTeX. Users' names are escaped in both."""

import re
from dataclasses import replace

from noisyrec.report.table import ReportTable, Sheet

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\N{EN DASH}": "--",
    "ü": r"\"u",
    "∞": r"$\infty$",
    "±": r"$\pm$",
    "ε": r"$\epsilon$",
    "δ": r"$\delta$",
    "Δ": r"$\Delta$",
}
ROWS_ON_A_PAGE = 30
INTERVALS = "± and brackets give 95% intervals."


def _caption(table: ReportTable, sheet: Sheet) -> str:
    has_intervals = any(entry.interval for _, entries in sheet.rows for entry in entries)
    return f"{table.caption} {INTERVALS}" if has_intervals else table.caption


def markdown(table: ReportTable, sheet: Sheet) -> str:
    values = [f"{span} {label}".strip() for span in sheet.spans for label in sheet.value_labels]
    header, *body = (
        [_plain(cell) for cell in row] for row in [sheet.key_labels + values, *sheet.lines()]
    )
    rule = ["---"] * len(sheet.key_labels) + ["--:"] * len(values)
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return "\n".join([_plain(_caption(table, sheet)), "", *lines, ""])


def _plain(text: str) -> str:
    # An underscore inside a word means nothing to Markdown.
    return re.sub(r"[\\`*\[\]<>|&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.splitlines()))


def latex(table: ReportTable, sheet: Sheet) -> str:
    """A long table is cut into parts, each of which shrinks to the page's width if it must."""
    caption = rf"\caption{{{_tex(_caption(table, sheet))}}}\label{{tab:{table.name}}}"
    parts = [
        _tabular(replace(sheet, rows=sheet.rows[start : start + ROWS_ON_A_PAGE]))
        for start in range(0, len(sheet.rows), ROWS_ON_A_PAGE)
    ]
    if len(parts) > 1:
        lines = [r"% \usepackage{booktabs,graphicx,longtable}", r"\begin{longtable}{@{}c@{}}"]
        lines += [caption + r"\\", *(part + r"\\" for part in parts), r"\end{longtable}"]
    else:
        lines = [r"% \usepackage{booktabs,graphicx}", r"\begin{table}", r"\centering"]
        lines += [r"\setlength{\belowcaptionskip}{6pt}", caption, *parts, r"\end{table}"]
    return "\n".join([*lines, ""])


def _tabular(sheet: Sheet) -> str:
    n_keys, width = len(sheet.key_labels), len(sheet.value_labels)
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\footnotesize",
        rf"\begin{{tabular}}{{{'l' * n_keys}{'r' * width * len(sheet.spans)}}}",
        r"\toprule",
    ]
    if any(sheet.spans):
        titles = [rf"\multicolumn{{{width}}}{{c}}{{{_tex(span)}}}" for span in sheet.spans]
        starts = range(n_keys + 1, n_keys + width * len(titles) + 1, width)
        lines.append(" & ".join([""] * n_keys + titles) + r" \\")
        lines.append(" ".join(rf"\cmidrule(lr){{{at}-{at + width - 1}}}" for at in starts))
    lines.append(_tex_row(sheet.key_labels + sheet.value_labels * len(sheet.spans)))
    for at, row in enumerate(sheet.lines()):
        if at == 0 or (row[0] and n_keys > 1):
            lines.append(r"\midrule")
        lines.append(_tex_row(row))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}"])


def _tex_row(cells: list[str]) -> str:
    return " & ".join(map(_tex, cells)) + r" \\"


def _tex(text: str) -> str:
    escaped = " ".join(text.splitlines()).translate(str.maketrans(_LATEX))
    return re.sub(r"(^|(?<=[ }]))-(?=\d)", "$-$", escaped)
