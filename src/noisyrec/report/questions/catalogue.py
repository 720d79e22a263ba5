"""Which items get shown?"""

from collections.abc import Iterator
from functools import partial

from noisyrec.report.choice import Choices
from noisyrec.report.labels import with_ends
from noisyrec.report.section import Section
from noisyrec.report.setting import Setting
from noisyrec.report.study import BY_EPSILON, Study
from noisyrec.report.table import Heading, ReportTable, measure_table

PROVIDERS_SHOWN = 8


def section(study: Study, choices: Choices) -> Section:
    catalogue = measure_table(
        "catalogue",
        "How exposure spreads over the catalogue",
        "The share of items that anyone is shown, the Gini index of exposure, and the share of "
        "exposure of the items that hold 20% (head), 60% (mid) and 20% (tail) of the rows. "
        f"{study.basis}{study.caveat}",
        study.plain,
        ["coverage", "gini", "exposure_head", "exposure_mid", "exposure_tail"],
        BY_EPSILON,
    )
    return Section(
        "catalogue",
        "Which items get shown?",
        "Coverage is the share of items that are in anyone's list. The tail is the rarest items, "
        "which together hold a fifth of the interactions. The Gini index is 0 if all items are "
        "shown equally often.",
        partial(_answer, study),
        exhibits=[catalogue, _providers(study)],
    )


def _answer(study: Study, setting: Setting) -> Iterator[str]:
    def shares(of: Setting) -> str:
        coverage, tail = (
            with_ends(study.figure(of, name), ".3f") for name in ("coverage", "exposure_tail")
        )
        return f"{coverage}, and the tail's share of exposure {tail}"

    if study.figure(setting, "exposure_tail").known:
        yield f"Coverage is {shares(setting)}. Without DP, coverage is {shares(setting.baseline)}."


def _providers(study: Study) -> ReportTable:
    rows = study.table("providers").query("reranker == 'none'")
    largest = rows.sort_values("interaction_share", ascending=False, kind="stable")
    return ReportTable(
        "providers",
        f"The share of the rows and of exposure, for up to {PROVIDERS_SHOWN} leading providers",
        study.basis + study.caveat,
        largest.groupby(BY_EPSILON).head(PROVIDERS_SHOWN).sort_index(),
        [*BY_EPSILON, "provider"],
        {
            "items": Heading("Items", ","),
            "interaction_share": Heading("Rows", ".4f"),
            "exposure_share": Heading("Exposure", ".4f"),
            "coverage": Heading("Coverage", ".4f"),
        },
    )
