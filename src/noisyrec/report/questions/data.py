"""What data was used?"""

from collections.abc import Iterator

from noisyrec.analysis.results.study import SPLIT
from noisyrec.data.splits.row_counts import ROW_COUNT_LABELS
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import Heading
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable


def section(study: DecidedStudy) -> Section:
    return Section("data", "What data was used?", exhibits=[_sizes(study), _where_rows_went(study)])


def warnings(study: DecidedStudy) -> Iterator[str]:
    """Yield each line of what the reading of a dataset warned of."""
    for place, row in study.sizes.items():
        for line in filter(None, row["warning"].splitlines()):
            yield f"{study.places[place]}: {line.removesuffix('.')}."


def _sizes(study: DecidedStudy) -> ReportTable:
    datasets = study.table("datasets")
    data = datasets.assign(
        profile_size=datasets["interactions"] / datasets["users"],
        density_pct=100 * datasets["interactions"] / datasets["users"] / datasets["items"],
    )
    columns = {
        "users": Heading("Users", ","),
        "items": Heading("Items", ","),
        "interactions": Heading("Positives", ","),
        "profile_size": Heading("Profile size", ".2f"),
        "density_pct": Heading("Density (%)", ".2f"),
        "threshold": Heading("Threshold", ".2f"),
    }
    title = "The datasets after preprocessing, before the split"
    note = "A positive is a row that counts as a liking: one at or above the threshold, if any."
    return ReportTable("table1_datasets", title, note, data, SPLIT, columns)


def _where_rows_went(study: DecidedStudy) -> ReportTable:
    counts = (
        study.table("datasets")
        .set_index(SPLIT)
        .filter(ROW_COUNT_LABELS)
        .rename(columns=ROW_COUNT_LABELS)
    )
    rows = counts.rename_axis(columns="rows").stack().rename("count").reset_index()
    rows = rows[rows["count"] > 0].astype({"count": int})
    title = "Where the rows of each file went"
    return ReportTable(
        "account", title, "", rows, [*SPLIT, "rows"], {"count": Heading("Count", ",")}
    )
