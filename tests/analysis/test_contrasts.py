"""Differences between mechanisms, and metrics at several lengths."""

import inprocess
import numpy as np
import pandas as pd
import pytest
from samples import examples
from scipy import stats

import noisyrec
from noisyrec.analysis.statistics.contrasts import contrast, corrected
from noisyrec.analysis.statistics.jackknife import MAX_BLOCKS, GroupSums, Samples
from noisyrec.analysis.statistics.summary import cell_figures
from noisyrec.config.check import check_config
from noisyrec.config.yaml_file import read_config
from noisyrec.report import write
from noisyrec.report.questions import mechanisms

OWN = """
def keep(rows, epsilon, random, share=1.0):
    rows.data *= random.random(rows.nnz) < share
    return rows
"""


def figures_of(recalls, min_group_size=0):
    """Seeds x users. Every other metric of a user is a constant."""
    names = "ndcg map mrr mrr_1r arp valid_recall exposure_head exposure_mid exposure_tail"
    constant = dict.fromkeys([*names.split(), "profile_popularity", "held_out"], 0.5)
    n_users = recalls.shape[1]
    tastes = np.resize(["U_low", "U_mid", "U_mid", "U_mid", "U_high"], n_users)
    runs = {
        seed: pd.DataFrame(constant | {"recall": row, "popularity_group": tastes})
        for seed, row in enumerate(recalls)
    }
    spread = pd.DataFrame({"gini": np.zeros(1 + min(n_users, MAX_BLOCKS))})
    return cell_figures(runs, [spread] * len(runs), runs[0][[]], min_group_size)


def contrast_of(first, second, **more):
    table = contrast(figures_of(first, **more), figures_of(second, **more))
    return table.set_index(["group", "metric"])


@pytest.mark.parametrize("over", ["users", "seeds"])
def test_with_one_source_of_chance_it_is_students_paired_test(over):
    first, second = np.random.default_rng(0).uniform(0.2, 0.8, (2, 12))
    first += 0.2
    both = [np.tile(one, (5, 1)) for one in (first, second)]
    found = contrast_of(*(one if over == "users" else one.T for one in both)).loc["all", "recall"]
    expected = stats.ttest_rel(first, second)
    assert found["difference"] == pytest.approx(np.mean(first - second))
    assert found[["ci_low", "ci_high"]].tolist() == pytest.approx(expected.confidence_interval())
    assert found["p_uncorrected"] == pytest.approx(expected.pvalue, rel=1e-4)


def test_equal_figures_do_not_differ_however_their_sums_round():
    recalls = np.random.default_rng(0).random((3, 50))
    found = contrast_of(recalls, (recalls + 0.1) - 0.1)
    assert (found["p_uncorrected"] == 1).all()


def test_one_seed_and_a_small_group_get_no_test():
    first, second = np.random.default_rng(0).random((2, 3, 100))
    assert contrast_of(first[:1], second[:1])["p_uncorrected"].isna().all()
    untested = contrast_of(first, second, min_group_size=30)["p_uncorrected"].isna()
    assert untested.groupby("group").all().to_dict() == {"all": 0, "U_low": 1, "U_high": 1}


def test_seeds_that_tie_by_chance_are_no_evidence():
    """The two seeds swap two users' gains, so they agree on all users, but not on each group."""
    gains = np.full((2, 100), 0.1)
    gains[0, 0] = gains[1, 1] = 0.2
    p_values = contrast_of(0.5 + gains, np.full((2, 100), 0.5))["p_uncorrected"]
    assert np.isnan(p_values["all", "recall"])
    assert p_values["U_low", "recall"] < 0.05
    assert p_values["all", "ndcg"] == 1


def test_the_correction_by_hand():
    tests = [("all", "recall", 0.001), ("all", "recall", 0.01), ("all", "ndcg", 0.002)]
    tests += [("U_low", "recall", 0.001), ("U_low", "ndcg", 0.4), ("U_high", "recall", np.nan)]
    table = pd.DataFrame(tests, columns=["group", "metric", "p_uncorrected"])
    expected = [0.006, 0.03, 0.006, 0.006, 1, np.nan]
    assert corrected(table.assign(protocol="holdout")).tolist() == pytest.approx(
        expected, nan_ok=True
    )


@pytest.mark.parametrize("n_seeds", [2, 3, 5])
@pytest.mark.parametrize("seed_effect", [0, 0.01, 0.1])
def test_false_alarms_are_rare_far_into_the_tail(n_seeds, seed_effect):
    """A correction relies on small p-values. A seed may move all users at once, or each alone."""
    random, trials, n_users = np.random.default_rng(n_seeds), 3000, 60
    sums, layout = GroupSums(np.ones((1, n_users), bool)), Samples(n_seeds)
    changes = random.normal(0, seed_effect, (n_seeds * trials, 1))
    changes = changes + random.laplace(0, 0.05, (n_seeds * trials, n_users))
    samples = layout.over_seeds(sums.mean(changes).reshape(n_seeds, trials, -1))
    p_values = layout.p_value(samples, np.full(trials, n_users))
    assert np.mean(p_values < 0.05) <= 0.06
    assert np.mean(p_values < 0.005) <= 0.008


@pytest.fixture
def tastes(folder):
    """300 users, each of whom takes most of their items from one of six kinds."""
    random = np.random.default_rng(0)
    liked = np.equal.outer(np.arange(300) % 6, np.arange(240) % 6)
    users, items = np.nonzero(random.random(liked.shape) < np.where(liked, 0.2, 0.01))
    pd.DataFrame({"user": users, "item": items}).to_csv("clicks.csv", index=False)
    (folder / "mine.py").write_text(OWN)
    return {"datasets": ["clicks"], "sources": {"clicks": {"path": "clicks.csv"}}}


def test_a_mechanism_that_drops_half_the_rows_is_told_apart(tastes, capsys, monkeypatch):
    monkeypatch.setattr(write, "QUESTIONS", [mechanisms.section])
    study = inprocess.run(
        "report",
        study="first",
        **tastes,
        models=["EASE"],
        mechanisms=[{"mine:keep": {"share": [1, 0.5]}}, {"one-bit": {"epsilons": [2]}}],
        epsilons=[1],
        seeds=[0, 1, 2, 3, 4],
        display_names={"clicks": "News & views", "mine:keep(share=0.5)": "Half", "EASE": "Ease_R"},
    )
    contrasts = noisyrec.load(study.folder).contrasts
    pairs = contrasts[["mechanism", "other", "epsilon"]].drop_duplicates().to_numpy().tolist()
    assert pairs == [["mine:keep(share=0.5)", "mine:keep(share=1)", 1]]
    summary = study.table("summary").query("epsilon == 1")
    values = summary.pivot(index=["group", "metric"], columns="mechanism", values="value")
    found = contrasts.set_index(["group", "metric"]).reindex(values.index)
    expected = values["mine:keep(share=0.5)"] - values["mine:keep(share=1)"]
    np.testing.assert_allclose(found["difference"], expected, atol=1e-11)
    recall = found.loc["all", "recall"]
    assert recall["ci_high"] < 0
    assert recall["p_uncorrected"] < recall["p_value"] < 0.05

    latex = (study.folder / "tables" / "contrasts.tex").read_text()
    assert rf"{{\bfseries\boldmath $-${-recall['difference']:.4f}}}$^*$" in latex
    assert all(name in latex for name in (r"News \& views", "Half", r"Ease\_R"))
    marked = pd.read_csv(study.folder / "tables" / "mechanisms.csv").set_index("mechanism")
    assert marked["recall_holds"].to_dict() == {"none": 0, pairs[0][1]: 0, pairs[0][0]: 1}
    assert (study.folder / "figures" / "mechanisms.pdf").exists()
    page = (study.folder / "report.html").read_text()
    assert "under Half, set against mine:keep(share=1), is lower at ε = 1 (-0." in page

    for example in examples("results.md"):
        exec(example, {})
    printed = capsys.readouterr().out
    assert f"{values.loc[('all', 'recall'), 'mine:keep(share=0.5)']:.6f}" in printed
    assert "p_value" in printed


def test_the_manuals_comparison_is_a_study(folder):
    [text] = examples("results.md", "yaml")
    file = folder / "compare.yaml"
    file.write_text(text)
    assert check_config(read_config(file), [file]).lengths == [10, 20]


@pytest.mark.parametrize(
    "grid",
    [
        {"epsilons": [1], "metrics": ["hit_rate"]},
        {"protocols": ["new-users"], "rerankers": {"xquad": [0.9]}},
    ],
)
def test_each_length_has_the_figures_of_a_study_of_that_length_alone(tastes, grid):
    values = tastes | grid | {"models": ["EASE"], "seeds": [0, 1]}
    alone = {k: inprocess.run(**values, k=k, study=f"top{k}") for k in (3, 7)}
    both = inprocess.run(**values, k=[3, 7])
    assert both.labels("train") == both.labels("recommend") == []
    keys = ["epsilon", "reranker", "group", "metric"]
    for name, more in {"summary": [], "per_seed": ["seed"]}.items():
        found = both.table(name).set_index(keys + more)
        first, second = (alone[k].table(name).query("~metric.str.contains('mrr')") for k in (3, 7))
        expected = pd.concat([first, second.assign(metric=second["metric"] + "@7")])
        expected = expected.set_index(keys + more).sort_index()
        cut = found.query("~metric.str.contains('mrr')").sort_index()
        pd.testing.assert_frame_equal(cut, expected)
        assert {*found.index.unique("metric")} - {*cut.index.unique("metric")} == {"mrr", "mrr_1r"}
    users = both.table("per_user")
    for name in ("recall", "floor_jaccard", *grid.get("metrics", ())):
        np.testing.assert_array_equal(users[f"{name}@7"], alone[7].table("per_user")[name])
    assert "recall@7" in {*both.table("significance")["metric"]}
