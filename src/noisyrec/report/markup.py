"""Tables as Markdown and as LaTeX. Users' names are escaped in both."""

import re
import textwrap

from noisyrec.report.table import Entry, ReportTable, Sheet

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
    "·": r"$\cdot$",
    "±": r"$\pm$",
    "ε": r"$\epsilon$",
    "δ": r"$\delta$",
    "Δ": r"$\Delta$",
}
ROWS_IN_A_PART = 30
INTERVALS = "± and brackets give 95% intervals."


def _caption(table: ReportTable, sheet: Sheet) -> str:
    has_intervals = any(entry.interval for _, entries in sheet.rows for entry in entries)
    return f"{table.caption} {INTERVALS}" if has_intervals else table.caption


def markdown(table: ReportTable, sheet: Sheet) -> str:
    """Write a table as Markdown, below its caption."""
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
    """Write a table as LaTeX. A long one is cut into parts, each of which shrinks to fit a page."""
    caption = rf"\caption{{{_tex(_caption(table, sheet))}}}\label{{tab:{table.name}}}"
    parts = [_tabular(sheet, start) for start in range(0, len(sheet.rows), ROWS_IN_A_PART)]
    if len(parts) > 1:
        lines = [r"% \usepackage{booktabs,graphicx,longtable}", r"\begin{longtable}{@{}c@{}}"]
        lines += [caption + r"\\", *(part + r"\\" for part in parts), r"\end{longtable}"]
    else:
        lines = [r"% \usepackage{booktabs,graphicx}", r"\begin{table}", r"\centering"]
        lines += [r"\setlength{\belowcaptionskip}{6pt}", caption, *parts, r"\end{table}"]
    return "\n".join([*lines, ""])


def _tabular(sheet: Sheet, start: int) -> str:
    width, labels = len(sheet.value_labels), sheet.value_labels * len(sheet.spans)
    lines = [
        r"\resizebox*{!}{\ifdim\totalheight>.7\textheight.7\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\footnotesize",
        rf"\begin{{tabular}}{{l{'r' * len(labels)}}}",
        r"\toprule",
    ]
    if any(sheet.spans):
        titles = [rf"\multicolumn{{{width}}}{{c}}{{{_tex(span)}}}" for span in sheet.spans]
        starts = range(2, len(labels) + 2, width)
        lines.append(_tex_row(["", *titles]))
        lines.append(" ".join(rf"\cmidrule(lr){{{at}-{at + width - 1}}}" for at in starts))
    lines.append(_tex_row([_wrapped(label, 14, "r") for label in (sheet.row_label, *labels)]))
    for heading, rows in sheet.blocks(start, ROWS_IN_A_PART):
        lines.append(r"\midrule")
        if heading:
            text = rf"\itshape {_wrapped(heading, 90)}"
            lines.append(_tex_row([rf"\multicolumn{{{1 + len(labels)}}}{{l}}{{{text}}}"]))
        for label, entries in rows:
            lines.append(_tex_row([_wrapped(label, 36), *map(_tex_entry, entries)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}}"])


def _tex_entry(entry: Entry) -> str:
    if not entry.marked:
        return _wrapped(str(entry), 36)
    return rf"{{\bfseries\boldmath {_tex(entry.value)}}}$^*$ {_tex(entry.interval)}".rstrip()


def _tex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _wrapped(text: str, length: int, side: str = "l") -> str:
    lines = r" \\ ".join(map(_tex, textwrap.wrap(text, length, break_on_hyphens=False)))
    if len(text) <= length:
        return lines
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"


def _tex(text: str) -> str:
    escaped = " ".join(text.splitlines()).translate(str.maketrans(_LATEX))
    return re.sub(r"(^|(?<=[ }]))-(?=\d)", "$-$", escaped)
