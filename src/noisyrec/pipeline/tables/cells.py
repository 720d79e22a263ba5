"""The tables that are computed from users' metrics, a cell of the grid at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics import exposure
from noisyrec.analysis.metrics.lengths import at_length, named_at_length
from noisyrec.analysis.results.keys import ALL, CELL, Cell, Group
from noisyrec.analysis.statistics import contrasts, significance
from noisyrec.analysis.statistics.differences import Population
from noisyrec.analysis.statistics.summary import CellFigures, by_seed, cell_figures
from noisyrec.pipeline.specs.results import Aggregate, RunRecord
from noisyrec.pipeline.tables.privacy import AUDITED
from noisyrec.pipeline.tables.stored import joined, keyed, read
from noisyrec.pipeline.tables.users import Users


def cell_tables(
    study: Aggregate, users: Users, audit: pd.DataFrame, forecasts: Collection[str]
) -> dict[str, pd.DataFrame]:
    """Return the tables by name. The mechanisms in `forecasts` are simulated, and not compared."""
    parts = defaultdict(list)
    median = audit[audit["profile"] == "median"].set_index(AUDITED).to_dict("index")
    for _, of_model in groupby(study.runs, attrgetter("cell.baseline")):
        compared = {}
        for cell, grouped in groupby(of_model, attrgetter("cell")):
            runs = list(grouped)
            figures, tests = _measured(runs, users, study.config)
            summary = figures.summary()
            further = [*_of_validation_users(runs), *_audited(cell, median)]
            rows = (summary[summary["group"] == ALL].iloc[[0]].assign(**one) for one in further)
            found = {"summary": pd.concat([summary, *rows], ignore_index=True)}
            found |= {"per_seed": figures.per_seed(), "significance": tests}
            attributes = users.splits[cell.place].attributes
            if attributes and "provider" in (items := read(attributes, "providers")):
                exposures = [read(run.evaluation, "exposure") for run in runs]
                found["providers"] = exposure.by_provider(items["provider"], exposures)
            for name, table in found.items():
                parts[name].append(keyed(table, CELL, cell))
            if cell.private and cell.mechanism not in forecasts:
                compared[cell] = figures
        parts["contrasts"] += contrasts.paired(compared)
    tests = joined(parts["significance"], [*CELL, *significance.COLUMNS])
    by_family = tests.groupby(significance.FAMILY)["p_value"]
    return {
        "summary": joined(parts["summary"], CELL),
        "per_seed": joined(parts["per_seed"], CELL),
        "significance": tests.assign(p_holm=by_family.transform(significance.holm)),
        "contrasts": contrasts.contrasts_table(parts["contrasts"]),
        "providers": joined(parts["providers"], [*CELL, *exposure.PROVIDER_COLUMNS]),
    }


def _measured(
    runs: Sequence[RunRecord], users: Users, config: Mapping[str, Any]
) -> tuple[CellFigures, pd.DataFrame]:
    """Return one cell's figures and its tests, at each of the study's lengths."""
    tables = {run.seed: users.metrics(run) for run in runs}
    spreads = [read(run.evaluation, "spread") for run in runs]
    cell, extra = runs[0].cell, config["metrics"]
    groups, least = users.groups(cell, tables[runs[0].seed]), config["report"]["min_group_size"]

    def at(k: int) -> tuple[CellFigures, pd.DataFrame]:
        own = {seed: at_length(table, k) for seed, table in tables.items()}
        spread = [at_length(one, k)[["coverage", "gini"]] for one in spreads]
        return (
            cell_figures(own, spread, groups, least, cell.private, extra),
            significance.tests_of(by_seed(list(own.values())), groups, extra),
        )

    figures, tests = at(config["k"])
    for k in config["lengths"][1:]:
        more_figures, more_tests = at(k)
        figures = figures.with_length(more_figures, k)
        tests = joined([tests, named_at_length(more_tests, k)], significance.COLUMNS)
    return figures, tests


def _of_validation_users(runs: Sequence[RunRecord]) -> Iterator[dict[str, Any]]:
    """Yield the validation recall's rows, where other users validate than are tested."""
    for metric, recalls in by_seed(
        [read(run.evaluation, "validation_users") for run in runs]
    ).items():
        if users := recalls.shape[1]:
            [figure] = Population({Group(ALL): np.ones(users, bool)}).mean(recalls).values()
            value, low, high = np.clip(figure.interval, 0, 1)
            if low == high and value in (0, 1):  # As in the summary, the spread is unknown.
                low = high = np.nan
            yield {"metric": metric, "value": value, "ci_low": low, "ci_high": high, "users": users}


def _audited(cell: Cell, audits: Mapping[Any, Mapping[str, float]]) -> Iterator[dict[str, Any]]:
    """Yield the audited epsilon's row. That figure is the lower end of its own interval."""
    if audit := audits.get(attrgetter(*AUDITED)(cell)):
        low, high = audit["audited_epsilon"], audit["audited_epsilon_high"]
        yield {"metric": "audited_epsilon", "value": low, "ci_low": low, "ci_high": high}
