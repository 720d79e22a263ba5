"""`noisyrec.load`, on today's results and on those that earlier releases stored."""

import doctest
import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from inprocess import run
from samples import ROOT, SHOP

import noisyrec
from noisyrec.analysis.results.results import Results
from noisyrec.pipeline.cache.status import clean, last_started

# Written by the release 52a2b8a, with its config, its plug-ins and its generated data.
FORMAT_1 = ROOT / "tests" / "stored" / "format-1.tar.xz"


def test_tables_and_each_runs_files_open_from_any_folder(shop, monkeypatch):
    study = SHOP | {"models": ["Pop-B", "II-B"], "epsilons": [1], "rerankers": {"xquad": [0.9]}}
    study["mechanisms"] = [{"one-bit": {"models": ["II-B"]}}]
    found = run(**study, protocols=["holdout", "user-folds"], user_folds={"folds": 2})
    results = noisyrec.load("results/s")
    monkeypatch.chdir(shop.parent)
    assert results.summary.equals(found.table("summary"))
    assert {"summary", "per_user", "privacy", "lists"} <= set(dir(results))
    assert (contrasts := results.contrasts).empty  # There is only one mechanism.
    assert {"mechanism", "other", "difference", "ci_low", "ci_high", "p_value"} < {*contrasts}

    keys = {"protocol": "holdout", "model": "II-B", "epsilon": 1}
    plain, reranked = found.files(
        "recommendations", "protocol == 'holdout' and model == 'II-B' and epsilon == 1"
    )
    assert results.lists(**keys).equals(plain)
    assert results.lists(**keys, reranker="xquad").equals(reranked)
    assert results.split(protocol="holdout").equals(found.files("split")[0])
    assert set(results.training_data(protocol="user-folds", epsilon=1)["fold"]) == {0, 1}
    for wrong, message in [
        ({"protocol": "holdout", "mechanism": "none"}, "several runs have these keys. Add model."),
        ({"epsilon": 2}, "no such run has epsilon=2. There are inf, 1.0."),
        ({"sead": 0}, "Did you mean 'seed'?"),
    ]:
        with pytest.raises(noisyrec.UserError, match=message):
            results.lists(**wrong)
    with pytest.raises(AttributeError, match="Did you mean 'summary'"):
        _ = results.sumary
    with pytest.raises(noisyrec.UserError, match="holds no finished study"):
        noisyrec.load(shop)
    file = shop / found.table("runs")["split"][0]
    pd.read_parquet(file)[1:].to_parquet(file)
    with pytest.raises(noisyrec.UserError, match="has changed since it was made"):
        results.split(protocol="holdout")


def test_the_methods_examples_run(shop):
    run(**SHOP, study="example", models=["Pop-B"], epsilons=[1])
    examples = doctest.DocTestFinder().find(Results, globs={"noisyrec": noisyrec})
    outcomes = [doctest.DocTestRunner(verbose=False).run(one) for one in examples if one.examples]
    assert [one.failed for one in outcomes] == [0, 0, 0]


@pytest.fixture
def earlier(folder):
    with tarfile.open(FORMAT_1) as archive:
        archive.extractall(filter="data")
    return Path("results/earlier")


def test_results_of_format_1_open_whole_and_clean_spares_them(earlier):
    results = noisyrec.load(earlier)
    assert len(results.tables) == 12
    for name in results.tables:
        assert getattr(results, name).equals(pd.read_parquet(earlier / f"{name}.parquet"))
    assert len(results.lists(model="mine:PureSVD", mechanism="one-bit")) > 0
    [study] = last_started()
    assert {study.state(job) for job in study.jobs} == {"done"}
    assert clean(dry_run=False) == {}


def test_a_config_and_plug_ins_of_format_1_give_the_same_figures(earlier):
    before = shutil.copytree(earlier, "before")
    found = run(**json.loads(Path("earlier.json").read_text()))
    for name in ("summary", "per_seed", "per_user", "datasets", "audit"):
        old, new = pd.read_parquet(f"{before}/{name}.parquet"), found.table(name)
        if "group" in old:
            keys = [key for key in old if key not in ("value", "ci_low", "ci_high")]
            new = old[keys].merge(new, how="left")
        if name == "summary":  # Format 1 gave an empty or a full share an interval of no width.
            false = (old["ci_low"] == old["ci_high"]) & old["value"].isin([0, 1, 100])
            old.loc[false & new["ci_low"].isna(), ["ci_low", "ci_high"]] = None
        pd.testing.assert_frame_equal(new[old.columns], old, rtol=1e-4, atol=1e-6)


def test_results_from_before_the_decision_was_a_table_open_whole(folder):
    with tarfile.open(FORMAT_1.with_name("format-1-with-central-dp.tar.xz")) as archive:
        archive.extractall(filter="data")
    results = noisyrec.load("results/released")
    assert len(results.tables) == 14
    for name in results.tables:
        assert getattr(results, name).equals(pd.read_parquet(results.folder / f"{name}.parquet"))
    assert results.privacy["guaranteed_epsilon"].tolist() == [1]
    assert len(results.lists(mechanism="central-user")) > 0
    with pytest.raises(AttributeError, match="Run the study again to add them"):
        _ = results.contrasts
    assert clean(dry_run=False) == {}


def test_results_of_a_later_format_are_refused(earlier):
    (earlier / "provenance.json").write_text('{"format_version": 2}')
    with pytest.raises(noisyrec.UserError, match="written by a later release"):
        noisyrec.load(earlier)
