"""A release's folder: what it stores, and which damage it notices."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pytest
from released import HISTORIES, MODELS, released, stored
from samples import matrix, two_tastes
from scipy.sparse import csr_array

import noisyrec
from noisyrec import FactorRanker, Ranker, UserError
from noisyrec.config.lookup import model_named
from noisyrec.config.names import MODELS as ALL_MODELS
from noisyrec.data.splits.split import Split
from noisyrec.models.contract import releasable
from noisyrec.models.scores import load_scorers
from noisyrec.serving.folder import read_release

pytestmark = pytest.mark.usefixtures("folder")


def refusal(name):
    with pytest.raises(UserError) as error:
        noisyrec.load_release(name)
    return str(error.value)


def factors(name, seed=0):
    vectors = np.random.default_rng(seed).random((4, 2))
    return released(FactorRanker(vectors, vectors, np.zeros(4)), "abcd", name, epsilon=seed)


def test_a_studys_lists_are_those_of_its_models_served_from_a_folder():
    users, items = two_tastes(300, 40)[0].nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)
    places = np.random.default_rng(0).random((40, 4)) + np.eye(4)[np.arange(40) % 2]
    pd.DataFrame({"item": range(40), "place": map(str, places)}).to_csv("items.csv", index=False)
    source = {"path": "orders.csv", "items": "items.csv", "features": {"place": "vector"}}
    private = {"mechanisms": ["central-user"], "epsilons": [8]}
    study = inprocess.run(datasets=["shop"], sources={"shop": source}, models=MODELS, **private)
    results = noisyrec.load(study.folder)
    parts = results.split().groupby(["part", "user"])["item"].agg(list).to_dict()
    for model in MODELS:
        epsilon = np.inf if model == "Content" else 8
        trainings = (job for job in study.plan.jobs("train") if model in job.label.split())
        [training] = (job for job in trainings if job.spec.privacy.epsilon == epsilon)
        ids = Split(Path(training.spec.split)).index.items.to_pylist()
        release = released(load_scorers(Path(training.folder))["test"].ranker, ids, model)
        lists = results.lists(model=model, epsilon=epsilon).query("rank <= 10")
        users = lists["user"].unique()
        assert len(users) > 250
        served = []
        for user in users:  # A study hides the validation rows from both the model and the list.
            history, hidden = parts["train", user], parts.get(("valid", user))
            served += release.recommend(history, exclude=hidden, scores=True)
        assert [item for item, _ in served] == lists["item"].tolist(), model
        np.testing.assert_allclose([score for _, score in served], lists["score"], atol=1e-4)


def test_the_models_with_a_private_ranker_or_no_secret_are_releasable():
    entries = {name: model_named(name) for name in ALL_MODELS if "recbole" not in name}
    found = {name for name, one in entries.items() if releasable((one.private or one).abilities)}
    assert found - {"History", "Trending"} == set(MODELS)


@dataclass(frozen=True)
class EveryKind(Ranker):
    flags: np.ndarray
    no_vectors: np.ndarray
    neighbours: csr_array
    layers: np.ndarray
    repeats: tuple
    scale: dict

    shared = ("layers", "repeats", "scale")


def test_each_kind_of_field_of_a_plug_ins_ranker_comes_back_as_it_was():
    flags, neighbours = np.array([True, False]), matrix([[0, 0, 0], [0.1, 0, 3]])
    layers = np.random.default_rng(0).random((2, 3, 1), np.float32)
    released(
        EveryKind(flags, np.zeros((2, 0)), neighbours, layers, ("a", 1), {"by": np.float32(2)}),
        "ab",
    )
    back = read_release(Path("m")).ranker
    assert (back.repeats, back.scale, back.no_vectors.shape) == (("a", 1), {"by": 2}, (2, 0))
    np.testing.assert_array_equal(back.flags, flags, strict=True)
    np.testing.assert_array_equal(back.layers, layers, strict=True)
    np.testing.assert_array_equal(back.neighbours.toarray(), neighbours.toarray(), strict=True)


def test_a_ranker_that_could_not_be_served_is_not_written():
    vectors = np.ones((2, 1))
    with pytest.raises(UserError, match="biases holds NaN"):
        released(FactorRanker(vectors, vectors, np.array([0, np.nan])), "ab")
    with pytest.raises(UserError, match="a row for each of the 2 items"):
        released(FactorRanker(vectors, vectors, np.zeros(3)), "ab", "other")


@pytest.mark.parametrize("name", ["items.parquet", "model.json", "card.json", "SHA256SUMS"])
def test_a_file_that_is_foreign_cut_or_missing_is_noticed(name):
    factors("a")
    released(FactorRanker(*np.ones((2, 4, 1)), np.ones(4)), "abcd", "b", 4, repeats=True)
    whole = Path("a", name).read_bytes()
    for content in (Path("b", name).read_bytes(), whole[: len(whole) // 2], b""):
        Path("a", name).write_bytes(content)
        assert "a is damaged" in refusal("a")
    Path("a", name).unlink()
    assert f"it lacks {name}" in refusal("a")


def test_a_folder_that_is_no_release_or_a_later_one_says_so():
    assert "holds no release" in refusal("absent")
    factors("a")
    Path("a/model.json").write_text('{"format_version": 3}')
    assert "a later noisyrec" in refusal("a")


@pytest.mark.slow
def test_format_1_gives_its_stored_lists_with_only_the_three_libraries():
    stored(1)
    code = (
        "import json, sys, noisyrec\n"
        f"releases = map(noisyrec.load_release, {MODELS})\n"
        f"print(json.dumps([one.recommend({HISTORIES}, 5) for one in releases]))\n"
        "assert not {'torch', 'snakemake', 'pandas'} & set(sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert json.loads(found) == json.loads(Path("lists.json").read_bytes())


def test_format_1_is_checked_as_far_as_it_allows():
    stored(1)
    table = pd.read_parquet("EASE/items.parquet")
    for damaged, words in [
        (table.assign(counts=table["counts"].where(table.index != 3, np.inf)), "infinite"),
        (table.assign(counts=table["counts"].where(table.index != 3)), "empty cell"),
        (pd.concat([table, table[:1]]), "each item once"),
        (table[1:], "card of another model"),
        (table.assign(vectors=[[1.0], *[[1.0, 2.0]] * (len(table) - 1)]), "differ in length"),
        (table.drop(columns="kept"), "kept"),
    ]:
        damaged.to_parquet("EASE/items.parquet", index=False)
        assert words in refusal("EASE")
    shutil.copy("Hybrid/card.json", "iALS")
    assert "card of another model" in refusal("iALS")
    Path("Hybrid/card.json").unlink()
    assert len(noisyrec.load_release("Hybrid").recommend([])) == 10


def test_format_2_gives_its_stored_lists_and_scores():
    """A change to a ranker's rule or constants needs a new class, beside the one that is stored."""
    stored(2)
    for model, lists in json.loads(Path("lists.json").read_bytes()).items():
        found = noisyrec.load_release(model).recommend(HISTORIES, 5, scores=True)
        for served, expected in zip(found, lists, strict=True):
            assert dict(served) == pytest.approx(dict(expected), abs=1e-3), model
