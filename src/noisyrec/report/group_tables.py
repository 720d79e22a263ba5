"""Accuracy by demographic group, the best model for each, and what each pays for privacy."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from noisyrec.evaluation.keys import ALL
from noisyrec.report.study import SERIES, SPLIT, Study, main_metric
from noisyrec.report.table import Column, Table, measure_table


def group_tables(study: Study) -> Iterator[Table]:
    small = f"A small group has fewer than {study.config['report']['min_group_size']} users."
    plain = demographic(study.without_dp)
    plain = plain[plain["across"] != "gap"]
    if study.attributes or (plain["protocol"] != "holdout").any():
        table = measure_table(
            "accuracy_by_group",
            "Accuracy without DP. All is the mean over users, and bucketed the mean of an "
            f"attribute's groups, without NA. {small} {study.basis}",
            plain,
            ["mrr", "mrr_1r", "recall", "ndcg", "map"],
            [*SPLIT, "model", "group"],
        )
        yield _with_sizes(table, plain)
    if not study.attributes:
        return
    if plain["model"].nunique() > 1:
        columns = {"best": Column("Best"), "value": Column("Value", ".4f")}
        columns |= {"second": Column("Second"), "lead": Column("Lead", ".4f")}
        table = Table(
            "best_model",
            "The best model without DP, by Recall under holdout and by MRR under folds. A star "
            f"marks a group whose best is not that of all users. {small}",
            best_models(plain),
            [*SPLIT, "group"],
            columns | {"differs": Column("Differs")},
        )
        yield _with_sizes(table, plain)
    if len(private := demographic(study.private)):
        table = measure_table(
            "who_pays",
            "What DP costs each group. An attribute's gap is its groups' largest figure minus the "
            f"smallest, without NA and small groups. {small} {study.basis}",
            private,
            ["delta_recall_pct", "delta_mean_recall_pct", "poplift", "delta_poplift_pct"],
            [*SERIES, "epsilon", "group"],
        )
        yield _with_sizes(table, private)
    tests = study.table("significance").query("test == 'kruskal-wallis' and reranker == 'none'")
    wanted = (tests["metric"] == tests["protocol"].map(main_metric)) | (
        tests["metric"] == "delta_recall_pct"
    )
    if wanted.any():
        yield Table(
            "group_tests",
            "Kruskal-Wallis tests of whether an attribute's groups differ, without NA.",
            tests[wanted],
            [*SERIES, "epsilon", "attribute", "metric"],
            {
                "statistic": Column("H", ".2f"),
                "p_value": Column("p", ".2g"),
                "p_holm": Column("p, Holm", ".2g"),
            },
        )


def demographic(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["group"] == ALL) | rows["attribute"].notna()]


def best_models(rows: pd.DataFrame) -> pd.DataFrame:
    """A group in which the best model of all users ties for the lead does not differ."""
    rows = rows[rows["metric"] == rows["protocol"].map(main_metric)]
    found = []
    for (dataset, protocol), split in rows.groupby(SPLIT, sort=False):
        overall = split[split["group"] == ALL].set_index("model")["value"].idxmax()
        for group, members in split.groupby("group", sort=False):
            values = members.set_index("model")["value"]
            values = values[[overall, *values.index.drop(overall)]].sort_values(
                ascending=False, kind="stable"
            )
            best, second = [*values.index, None][:2]
            lead = values[best] - values[second] if second else None
            differs = "*" * (best != overall)
            found.append((dataset, protocol, group, best, values[best], second, lead, differs))
    return pd.DataFrame(
        found, columns=[*SPLIT, "group", "best", "value", "second", "lead", "differs"]
    )


def _with_sizes(table: Table, rows: pd.DataFrame) -> Table:
    sizes = rows[[*SPLIT, "group", "users", "small"]].drop_duplicates([*SPLIT, "group"])
    data = table.data.merge(sizes.assign(small=sizes["small"].map({True: "small", False: ""})))
    columns = {"users": Column("Users", ","), **table.columns}
    return replace(
        table,
        data=data,
        columns=columns | ({"small": Column("Note")} if sizes["small"].any() else {}),
    )
