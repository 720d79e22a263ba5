"""What accuracy is lost?"""

from collections.abc import Iterator
from dataclasses import replace

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.keys import ALL, Cell, Group
from noisyrec.analysis.results.study import BY_EPSILON, BY_MODEL, SERIES, of
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import METRICS, Heading, gain_or_loss, judged, with_ends
from noisyrec.report.plots import against_epsilon
from noisyrec.report.questions import studied
from noisyrec.report.section import Section
from noisyrec.report.table import ReportTable, metric_table

POPULARITY_TERMS = (
    "ARP is the average popularity of the items in a list, and PopLift how far it lies above that "
    "of the user's own items."
)
_SMALLER = " Under central DP, MultVAE is a smaller network, so its change includes that."


def section(study: DecidedStudy) -> Section:
    without_dp = metric_table(
        study,
        "table3_without_dp",
        "Accuracy and popularity bias without DP",
        study.without_dp,
        ["recall", "arp", "poplift"],
        BY_MODEL,
        POPULARITY_TERMS,
    )
    # Where repeats count, easy ones can hide a loss on the items that are new to a user.
    of_new_items = ["recall_new"] if (study.summary["metric"] == "recall_new").any() else []
    if study.private.empty:
        main = dict.fromkeys(main_metric(protocol) for _, protocol in study.places)
        shown = [*main, *of_new_items]
        table = metric_table(study, "accuracy", "Accuracy", study.without_dp, shown, BY_MODEL)
        return Section(
            "accuracy",
            "How accurate is each model?",
            studied.models(study),
            sentences=list(_leaders(study)),
            exhibits=[table],
            more=[without_dp],
            finding="Accuracy",
        )
    shown = ["recall", "delta_mean_recall_pct", *of_new_items]
    title = "Recall, and its change from the same model without DP"
    smaller = any(
        one.model == "MultVAE" and given.budget for one, given in study.guarantees.items()
    )
    mean_change = (
        "ΔRecall, the mean of users' own changes. It skips users whose list stays or whose recall "
        "was 0, and leans upward."
    )
    return Section(
        "accuracy",
        "What accuracy is lost?",
        "Here each model is compared with itself without DP." + _SMALLER * smaller,
        _answer,
        sentences=[] if study.has_proof else [*_leaders(study), *_courses(study)],
        exhibits=[
            against_epsilon(
                study, "recall", f"{title}.", study.with_baselines(study.private), shown
            ),
            metric_table(study, "recall", title, study.plain, shown),
        ],
        more=[
            against_epsilon(
                study, "figure1_recall", mean_change, study.private, ["delta_recall_pct"]
            ),
            without_dp,
            _changes(study),
        ],
        finding="Accuracy",
    )


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    if (change := study.figure(setting, "delta_mean_recall_pct")).known:
        before, after = (study.figure(one, "recall").value for one in (setting.baseline, setting))
        yield (
            f"Mean recall goes from {before:.4f} without DP to {after:.4f}. It changes by "
            f"{gain_or_loss(change)}."
        )


def _leaders(study: DecidedStudy) -> Iterator[str]:
    """Yield a sentence on each dataset's best model without DP."""
    for place, name in study.places.items():
        metric, (best, *others) = main_metric(place[1]), study.best_first(place)
        label, figure = METRICS[metric].label, with_ends(study.figure(best, metric), ".4f")
        model = study.display(best.model) + " without DP" * (not study.private.empty)
        if not others:
            yield f"On {name}, the {label} of {model} is {figure}."
            continue
        first, second = (study.comparisons[place].mean(one, metric) for one in (best, others[0]))
        lead = (first[Group(ALL)] - second[Group(ALL)]).interval
        yield (
            f"On {name}, {model} has the highest {label}, {figure}. It leads "
            f"{study.display(others[0].model)} by {judged(lead, '.4f', rise='a clear lead')}."
        )


def _courses(study: DecidedStudy) -> Iterator[str]:
    """Yield, for each model and mechanism, the change of recall at its least and its most noise."""
    rows = of(study.private, "delta_mean_recall_pct").dropna(subset="value")
    for keys, own in rows.sort_values("epsilon", ascending=False).groupby(SERIES, sort=False):
        ends = own.iloc[[0, -1]].drop_duplicates("epsilon").itertuples()
        changes = " and ".join(f"{row.value:+z.1f}% at ε = {row.epsilon:g}" for row in ends)
        model, mechanism = map(study.display, keys[2:])
        yield f"On {study.places[keys[:2]]}, {mechanism} changes {model}'s recall by {changes}."


def _changes(study: DecidedStudy) -> ReportTable:
    table = metric_table(
        study,
        "figure_data",
        "Relative changes from the run without DP",
        study.private,
        ["delta_recall_pct", "delta_mean_recall_pct", "delta_arp_pct", "delta_poplift_pct"],
        note="Δ is over the users whose list changes; the change of the mean is over all users. p "
        "is the larger of Wilcoxon's over users and Student's over seeds, Holm-corrected; it takes "
        "two seeds.",
    )
    tests = study.table("significance").query(
        "test == 'wilcoxon' and metric == 'recall' and reranker == 'none'"
    )
    data = table.data.merge(tests[[*BY_EPSILON, "p_holm"]], how="left")
    return replace(table, data=data, columns={**table.columns, "p_holm": Heading("p", ".2g")})
