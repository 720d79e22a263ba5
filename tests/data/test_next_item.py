"""The protocol that holds out each user's last row."""

from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pytest
from samples import examples

from noisyrec.data.splits.split import Split
from noisyrec.errors import UserError

SEQUENCES = {"a": "wxyz", "b": "xwxyw", "c": "yz"}


def run(rows, until="preprocess", source=(), **study):
    rows.to_csv("rows.csv", index=False)
    columns = {role: role for role in ("time", "order") if role in rows}
    source = {"path": "rows.csv", "columns": columns, "min_user_interactions": 0} | dict(source)
    study = {"datasets": ["d"], "models": ["Pop-B"], "protocols": ["next-item"]} | study
    return inprocess.run(until, sources={"d": source}, **study)


def rows_of(sequences):
    rows = [(user, item, at) for user, items in sequences.items() for at, item in enumerate(items)]
    return pd.DataFrame(rows[::-1], columns=["user", "item", "order"])


def spelled(found, name):
    """Each user's history at that stage, first to last, and then the held-out item in capitals."""
    data = Split(Path(found.plan.jobs("preprocess")[0].folder))
    stage, (users, items) = data.stage(name), (ids.to_pylist() for ids in vars(data.index).values())
    texts = dict.fromkeys(users, "")
    for user, item, _ in sorted(zip(*stage.histories.events(), strict=True), key=lambda e: -e[2]):
        texts[users[user]] += items[item]
    for user, item in zip(*stage.targets.nonzero(), strict=True):
        texts[users[user]] += items[item].upper()
    return texts


@pytest.mark.parametrize(
    ("repeats", "valid", "test", "kept"),
    [(False, "xW", "xwxY", 9), (True, "xwxY", "xwxyW", 10)],
)
def test_the_last_two_rows_by_hand(folder, repeats, valid, test, kept):
    found = run(rows_of(SEQUENCES), source={"repeats": repeats})
    assert spelled(found, "valid") == {"a": "wxY", "b": valid, "c": "yz"}
    assert spelled(found, "test") == {"a": "wxyZ", "b": test, "c": "yz"}
    account = found.stored("preprocess", "row_counts.json")
    assert (account["interactions"], account["repeats_merged"]) == (kept, 11 - kept)
    assert (account["test_users"], account["repeated_test_rows"]) == (2, repeats)


def test_equal_times_are_ordered_by_the_seed_unless_an_order_is_named(folder):
    rows = rows_of({f"u{user}": "abcde" for user in range(100)})
    rows["time"] = np.where(rows["item"] == "a", "2024-01-01", "2024-01-02")
    assert set(spelled(run(rows), "test").values()) == {"abcdE"}
    drawn = [run(rows.drop(columns="order"), split_seed=seed) for seed in (0, 1)]
    first, second = (spelled(found, "test") for found in drawn)
    assert first != second
    counts = pd.Series(first).str[-1].value_counts()
    assert set(counts.index) == set("BCDE")
    assert counts.min() > 12
    assert (
        "For 100% of the test users" in drawn[0].stored("preprocess", "row_counts.json")["warning"]
    )


def test_a_sample_of_users_is_tested_and_the_others_only_train(folder):
    found = run(rows_of({f"u{user}": "abcd" for user in range(20)}), next_item={"test_users": 5})
    assert sorted(spelled(found, "test").values()) == ["abcD"] * 5 + ["abcd"] * 15


@pytest.mark.parametrize(
    ("rows", "study", "message"),
    [
        (rows_of(SEQUENCES).assign(order=0), {}, "so they have no order"),
        (rows_of({"a": "xy", "b": "yx"}), {}, "no user has the 3 positives"),
        (rows_of(SEQUENCES), {"protocols": ["temporal"]}, "`temporal` needs times"),
    ],
)
def test_data_that_has_no_next_item_is_refused(folder, rows, study, message):
    with pytest.raises(UserError, match=message):
        run(rows, **study)


def walks(n_users=150, n_items=30, steps=6):
    """Each user steps through the items in a ring, so the last item alone tells the next."""
    return rows_of(
        {user: [(7 * user + at) % n_items for at in range(steps)] for user in range(n_users)}
    )


def test_models_that_read_the_order_see_the_validation_row_at_the_test(folder):
    (folder / "mine.py").write_text("\n\n".join(examples("time.md")))
    small = {"MAX_ITEM_LIST_LENGTH": 3, "learning_rate": 0.02, "train_batch_size": 64}
    found = run(
        walks(),
        "aggregate",
        models=["mine:Follows", "recbole.SASRec", "recbole.GRU4Rec"],
        hyperparameters={"recbole.SASRec": small | {"n_layers": 1}, "recbole.GRU4Rec": small},
        protocols=["next-item", "holdout"],
        training={"epochs": 6},
        k=1,
    )
    for model in ("mine:Follows", "recbole.SASRec", "recbole.GRU4Rec"):
        assert found.value("recall", model=model) > 0.95
        assert any(f"{model} is left out under holdout" in text for text in found.plan.notices)
    assert found.value("recall", model="Trending") < 0.2
    assert any("History is left out on d" in text for text in found.plan.notices)
