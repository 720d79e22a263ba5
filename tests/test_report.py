import math

import pandas as pd
import pytest

from noisyrec.report import markup
from noisyrec.report.figures import change_figure, write_figures
from noisyrec.report.published import published
from noisyrec.report.spreadsheet import write_csv
from noisyrec.report.tables import study_tables

DATASETS = pd.DataFrame(
    {"dataset": ["ml-1m"], "protocol": "holdout", "users": 6038, "items": 3533}
    | {"interactions": 575_281, "threshold": 3.5816}
)
CONFIG = {"k": 10, "seeds": [0, 1], "hyperparameters": {"ml-1m": {"ENMF": {"learning_rate": 0.01}}}}


@pytest.fixture
def summary():
    """The paper's ML-1M figures, as if we had measured each 0.001 higher."""
    rows = published().query("dataset == 'ml-1m'").sort_index()
    return rows.assign(value=rows.pop("published") + 0.001)


def tables(summary, config=CONFIG):
    models = {model: model for model in summary["model"]}
    return {table.name: table for table in study_tables(summary, DATASETS, config, models)}


def test_tables_put_each_figure_in_its_place(summary):
    text = {name: markup.markdown(table) for name, table in tables(summary).items()}
    assert "| ml-1m | 6,038 | 3,533 | 575,281 | 95.28 | 2.70 | 3.58 |" in text["table1_datasets"]
    assert "| ml-1m | ENMF | learning_rate | 0.01 |" in text["table2_hyperparameters"]
    assert "|  | LightGCN | 0.1679 | 0.1968 | 0.5415 |" in text["table3_without_dp"]
    assert (
        "|  | 4 | 99.24 | 0.5139 | 97.99 | 0.4492 | 99.78 | 0.6055 |"
        in text["table4_impacted_users"]
    )
    assert "| ml-1m | no DP | 1.0933 | 0.4810 | 0.6134 | 0.4235 |" in text["table5_user_groups"]
    assert "| ml-1m | ENMF | Recall | no DP | 0.1707 | 0.1697 | 0.0010 |" in text["published"]
    assert "mean of 2 seeds" in text["published"]


def test_every_published_figure_is_compared_but_only_at_the_papers_k(summary):
    beside = tables(summary)["published"].data
    assert len(beside) == len(summary) == 3 * (6 + 7 * 8)
    assert beside["difference"].tolist() == pytest.approx([0.001] * len(summary))
    assert "published" not in tables(summary, CONFIG | {"k": 5})


def test_a_study_without_dp_has_no_figures(summary, tmp_path):
    baseline = summary[summary["epsilon"] == math.inf]
    assert "table4_impacted_users" not in tables(baseline)
    write_figures(baseline, tmp_path)
    assert not list(tmp_path.iterdir())


def test_figures_fall_from_weak_to_strong_privacy(summary):
    [axes] = change_figure(summary[summary["epsilon"] < math.inf], ["delta_recall_pct"]).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == "5 4 3 2 1 0.1 0.01".split()
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    assert lines["MultVAE"][[0, -1]] == pytest.approx([3.611, -43.279])


def test_a_users_names_stay_text(summary, tmp_path):
    summary["dataset"] = r"=1+1 <b>|$\x_{a}$ 5%"
    table = tables(summary)["table3_without_dp"]
    assert r"| =1+1 \<b\>\|\$\\x\_{a}\$ 5% |" in markup.markdown(table)
    escaped = r"=1+1 \textless{}b\textgreater{}\textbar{}\$\textbackslash{}x\_\{a\}\$ 5\% &"
    assert escaped in markup.latex(table)
    write_csv(table.data.assign(change=-1.5), tmp_path / "table.csv")
    row = (tmp_path / "table.csv").read_text().splitlines()[1]
    assert row.startswith("'=1+1")
    assert row.endswith(",-1.5")
    write_figures(summary, tmp_path)  # As mathematics, \x would raise.
    assert (tmp_path / "figure1_recall.pdf").read_bytes().startswith(b"%PDF")
