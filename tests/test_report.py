"""Tables and figures, drawn from the paper's own figures as if a study had measured them."""

import json
import math

import pandas as pd
import pytest

from noisyrec.report import markup
from noisyrec.report.epsilon_figures import epsilon_figures
from noisyrec.report.group_tables import best_models
from noisyrec.report.privacy_tables import privacy_tables
from noisyrec.report.published import published
from noisyrec.report.spreadsheet import write_csv
from noisyrec.report.study import Study

SPLIT = {"dataset": ["ml-1m"], "protocol": "holdout"}
STORED = {
    "datasets": SPLIT
    | {"users": 6038, "items": 3533, "interactions": 575_281, "threshold": 3.5816},
    "hyperparameters": SPLIT
    | {"model": "ENMF", "hyperparameter": "learning_rate", "value": "0.01", "set_by": "config"},
    "significance": SPLIT
    | {"model": "ENMF", "mechanism": "one-bit", "epsilon": 5.0, "reranker": "none"}
    | {"test": "wilcoxon", "metric": "recall", "p_holm": 0.0123},
}
CONFIG = {"k": 10, "seeds": [0, 1], "mask": "perturbed", "report": {"epsilon_axis": "nominal"}}


@pytest.fixture
def summary():
    """The paper's ML-1M figures, as if we had measured each 0.001 higher, give or take 1."""
    rows = published().query("dataset == 'ml-1m'").sort_index()
    value = rows.pop("published") + 0.001
    return rows.assign(
        value=value, ci_low=value - 1, ci_high=value + 1, reranker="none", reranker_weight=0.0
    ).assign(attribute=None, member=None, across=None)


@pytest.fixture
def study(tmp_path):
    def study(summary, **config):
        for name, columns in (STORED | {"summary": summary}).items():
            pd.DataFrame(columns).to_parquet(tmp_path / f"{name}.parquet")
        (tmp_path / "provenance.json").write_text(json.dumps({"config": CONFIG | config}))
        return Study(tmp_path)

    return study


def tables(study):
    models = {model: model for model in study.summary["model"]}
    return {table.name: table for table in privacy_tables(study, models)}


def figures(study):
    return {drawing.name: drawing.figure for drawing in epsilon_figures(study)}


def with_metric(summary, source, metric, values):
    rows = summary[(summary["metric"] == source) & (summary["group"] == "all")]
    return pd.concat([summary, rows.assign(metric=metric, value=values)], ignore_index=True)


def test_tables_put_each_figure_in_its_place(study, summary):
    text = {name: markup.markdown(table) for name, table in tables(study(summary)).items()}
    assert "| ml-1m | 6,038 | 3,533 | 575,281 | 95.28 | 2.70 | 3.58 |" in text["table1_datasets"]
    assert "| ml-1m | ENMF | learning_rate | 0.01 |" in text["table2_hyperparameters"]
    assert "|  | LightGCN | 0.1679 | 0.1968 | 0.5415 |" in text["table3_without_dp"]
    assert (
        "|  | 4 | 99.24 | 0.5139 | 97.99 | 0.4492 | 99.78 | 0.6055 |"
        in text["table4_impacted_users"]
    )
    assert "| ml-1m | no DP | 1.0933 | 0.4810 | 0.6134 | 0.4235 |" in text["table5_user_groups"]
    assert "| 1.57 | 1.37 | 0.012 |" in text["figure_data"]
    assert "| ml-1m | ENMF | Recall | no DP | 0.1707 | 0.1697 | 0.0010 |" in text["published"]
    assert "mean of 2 seeds" in text["published"]


def test_the_floor_stands_beside_the_impacted_users(study, summary):
    found = study(with_metric(summary, "recall", "floor_jaccard", [0.51, 0.42, 0.59]))
    rows = markup.markdown(tables(found)["table4_impacted_users"]).splitlines()
    assert rows[4].split(" | ")[1::2] == ["no DP", "0.5100", "0.4200", "0.5900 |"]
    beside = tables(found)["published"].data.query("model == 'ENMF'").set_index("measure")["floor"]
    assert (set(beside["Jaccard"]), beside.count()) == ({0.51}, 7)
    assert figures(found)["impacted_users"].axes[1].lines[0].get_ydata()[:2] == pytest.approx(
        [0.51, 0.5128]
    )


def test_every_published_figure_is_compared_but_only_under_the_papers_rules(study, summary):
    beside = tables(study(summary))["published"].data
    assert len(beside) == len(summary) == 3 * (6 + 7 * 8)
    assert beside["difference"].tolist() == pytest.approx([0.001] * len(summary))
    assert "published" not in tables(study(summary, k=5))
    assert "published" not in tables(study(summary, mask="original"))


def test_a_study_without_dp_has_no_figures_against_epsilon(study, summary):
    found = study(summary[summary["epsilon"] == math.inf])
    assert "table4_impacted_users" not in tables(found)
    assert not figures(found)


def test_figures_fall_from_weak_to_strong_privacy_with_their_bands(study, summary):
    [axes] = figures(study(summary))["figure1_recall"].axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == "5 4 3 2 1 0.1 0.01".split()
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    assert lines["MultVAE"][[0, -1]] == pytest.approx([3.611, -43.279])
    assert axes.collections[-1].get_paths()[0].vertices[:, 1].min() == pytest.approx(-44.279)


def test_the_axis_can_be_the_audited_epsilon(study, summary):
    summary = with_metric(summary, "jaccard", "audited_epsilon", lambda rows: rows["epsilon"] + 4)
    [axes] = figures(study(summary, report={"epsilon_axis": "audited"}))["figure1_recall"].axes
    assert axes.lines[0].get_xdata() == pytest.approx([4.01, 4.1, 5, 6, 7, 8, 9])
    assert axes.xaxis_inverted()


def test_the_best_model_is_marked_where_it_is_not_that_of_all_users():
    values = {"all": [0.3, 0.2], "g:bucketed": [0.2, 0.25], "g=F": [0.1, 0.4], "g=M": [0.2, 0.2]}
    rows = pd.DataFrame(values, ["UU-B", "II-B"])[::-1].rename_axis("model").reset_index()
    rows = rows.melt("model", var_name="group").assign(
        dataset="d", protocol="user-folds", metric="mrr"
    )
    best = best_models(rows)
    assert best["best"].tolist() == ["UU-B", "II-B", "II-B", "UU-B"]
    assert best["differs"].tolist() == ["", "*", "*", ""]
    assert best["lead"].tolist() == pytest.approx([0.1, 0.05, 0.3, 0])


def test_a_users_names_stay_text(study, summary, tmp_path):
    table = tables(study(summary.assign(dataset=r"=1+1 <b>|$\x_{a}$ 5%")))["table3_without_dp"]
    assert r"| =1+1 \<b\>\|\$\\x\_{a}\$ 5% |" in markup.markdown(table)
    escaped = r"=1+1 \textless{}b\textgreater{}\textbar{}\$\textbackslash{}x\_\{a\}\$ 5\% &"
    assert escaped in markup.latex(table)
    write_csv(table.data.assign(change=-1.5), tmp_path / "table.csv")
    row = (tmp_path / "table.csv").read_text().splitlines()[1]
    assert row.startswith("'=1+1")
    assert row.endswith(",-1.5")
