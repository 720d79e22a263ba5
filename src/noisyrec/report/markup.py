"""Tables as Markdown and as LaTeX. Users' names are escaped in both."""

import re

from noisyrec.report.table import Table, lay_out

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{EN DASH}": "--",
    "ü": r"\"u",
    "ε": r"$\epsilon$",
    "Δ": r"$\Delta$",
}
ROWS_ON_A_PAGE = 45


def markdown(table: Table) -> str:
    sheet = lay_out(table)
    values = [f"{span} {label}".strip() for span in sheet.spans for label in sheet.value_labels]
    header, *body = (
        [_plain(cell) for cell in row] for row in [sheet.key_labels + values, *sheet.rows]
    )
    rule = ["---"] * len(sheet.key_labels) + ["--:"] * len(values)
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return "\n".join([_plain(table.caption), "", *lines, ""])


def _plain(text: str) -> str:
    # An underscore inside a word means nothing to Markdown.
    return re.sub(r"[\\`*\[\]<>|&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.splitlines()))


def latex(table: Table) -> str:
    """Needs booktabs, and adjustbox or, for a table longer than a page, longtable."""
    sheet = lay_out(table)
    n_keys, width = len(sheet.key_labels), len(sheet.value_labels)
    head = [r"\toprule"]
    if any(sheet.spans):
        titles = [rf"\multicolumn{{{width}}}{{c}}{{{_tex(span)}}}" for span in sheet.spans]
        starts = range(n_keys + 1, n_keys + width * len(titles) + 1, width)
        head.append(" & ".join([""] * n_keys + titles) + r" \\")
        head.append(" ".join(rf"\cmidrule(lr){{{at}-{at + width - 1}}}" for at in starts))
    head += [_tex_row(sheet.key_labels + sheet.value_labels * len(sheet.spans)), r"\midrule"]
    body: list[str] = []
    for row in sheet.rows:
        if body and row[0] and n_keys > 1:
            body.append(r"\midrule")
        body.append(_tex_row(row))
    columns = "l" * n_keys + "r" * width * len(sheet.spans)
    caption = rf"\caption{{{_tex(table.caption)}}}\label{{tab:{table.name}}}"
    if len(sheet.rows) > ROWS_ON_A_PAGE:
        lines = [r"% \usepackage{booktabs,longtable}", r"\begingroup\footnotesize"]
        lines.append(rf"\begin{{longtable}}{{{columns}}}")
        lines += [caption + r"\\", *head, r"\endfirsthead", *head, r"\endhead"]
        lines += [*body, r"\bottomrule", r"\end{longtable}", r"\endgroup"]
    else:
        lines = [r"% \usepackage{booktabs,adjustbox}", r"\begin{table}", r"\centering"]
        lines += [r"\setlength{\belowcaptionskip}{6pt}", caption]
        lines += [r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{columns}}}"]
        lines += [
            *head,
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def _tex_row(cells: list[str]) -> str:
    return " & ".join(map(_tex, cells)) + r" \\"


def _tex(text: str) -> str:
    escaped = " ".join(text.splitlines()).translate(str.maketrans(_LATEX))
    escaped = re.sub(r"\bU\\_(low|high)\b", r"$U_\\mathrm{\1}$", escaped)
    return re.sub(r"^-(?=\d)", "$-$", escaped)
