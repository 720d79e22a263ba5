"""From a file to a split."""

import gzip
import re
import zipfile
from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pytest
from exports import read, triples
from hypothesis import given
from hypothesis import strategies as st
from samples import matrix, orders, real_data

from noisyrec.data.matrix import pairs
from noisyrec.data.reading.formats import archives
from noisyrec.data.reading.numbers import guessed_numbers
from noisyrec.data.splits.at_random import holdout
from noisyrec.data.splits.row_counts import CAUSES
from noisyrec.data.splits.split import TEST, TRAIN, UNUSED, VALID, Split
from noisyrec.errors import UserError

CLEAN = "user,item,rating\nann,007,5\nann,7,4.5\nann,NA,5\nann,żółć,1\nbob,007,5\nbob,7,1\n"


@pytest.fixture
def run(folder):
    def run(content=None, dataset="own", name="ratings.csv", model="Pop-B", **source):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            source = {"path": name, "min_user_interactions": 1} | source
        source = {
            key: str(value) if isinstance(value, Path) else value for key, value in source.items()
        }
        found = inprocess.run(
            "preprocess", datasets=[dataset], models=[model], sources={dataset: source}
        )
        split, account = (
            found.stored("preprocess", file) for file in ("split.parquet", "row_counts.json")
        )
        assert account["rows_read"] == len(split) + sum(account[key] for key in CAUSES)
        return split, account

    return run


def values(split):
    return {f"{row.user} {row.item}": row.value for row in split.itertuples()}


def test_ml_1m_has_the_published_counts(run):
    split, account = run(dataset="ml-1m", path=real_data("ml-1m"))
    assert (split["user"].nunique(), split["item"].nunique(), len(split)) == (6038, 3533, 575_281)
    assert (account["users"], account["items"], account["interactions"]) == (6038, 3533, 575_281)
    assert round(account["threshold"], 6) == 3.581564
    expected = {"train": 340_356, "valid": 117_460, "test": 117_460, "unused": 5}
    assert split["part"].value_counts().to_dict() == expected


def test_ml_100k_comes_with_recbole_and_its_own_format_gives_the_same_split(run):
    split, account = run(dataset="ml-100k")
    assert (account["users"], account["items"], account["interactions"]) == (942, 1447, 55_375)
    assert run(dataset="ml-100k", path=real_data("ml-100k"))[0].equals(split)


def test_positives_by_hand(run, tmp_path):
    split, account = run(CLEAN)
    found = sorted(map(" ".join, split[["user", "item"]].to_numpy()))
    assert found == ["ann 007", "ann 7", "ann NA", "bob 007"]
    assert sorted(split["part"]) == ["test", "train", "unused", "valid"]
    assert (account["threshold"], account["rows_below_threshold"]) == (21.5 / 6, 2)
    assert Split(*tmp_path.glob("results/_cache/preprocess/*")).index.users.to_pylist() == ["ann"]


def test_the_threshold_is_taken_before_pruning_and_repeats_are_averaged(run):
    rows = "user,item,rating\na,1,3\na,2,3\na,3,1\na,3,5\na,4,2\nb,1,1\n"
    split, account = run(rows.replace("b,1,1", "b,1,5\nb,1,3"), min_user_interactions=4)
    assert account["threshold"] == 3  # Of 3, 3, 3, 2 and 4.
    assert (account["repeats_merged"], account["rows_of_rare_users"]) == (2, 1)
    assert sorted(split["item"]) == ["1", "2", "3"]
    assert len(run(rows, min_user_interactions=4, threshold="none")[0]) == 4


def test_pruning_repeats_until_nothing_changes(run):
    profiles = {"a": "123", "b": "123", "c": "145", "d": "46"}
    rows = "user,item\n" + "".join(
        f"{user},{item}\n" for user in profiles for item in profiles[user]
    )
    split, account = run(rows, min_user_interactions=2, min_item_interactions=2)
    assert set(split["user"]) == {"a", "b"}
    assert account["rows_of_rare_users"] + account["rows_of_rare_items"] == 5


def test_equal_ratings_are_all_positives(run):
    assert len(run("user,item,rating\n" + "".join(f"a,{n},0.1\n" for n in range(3)))[0]) == 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("4.5", "4,5"),
        CLEAN.replace(",", "\t").replace(
            "user\titem\trating", "user_id:token\titem_id:token\trating:float"
        ),
        CLEAN.replace(",", "::"),
        CLEAN.replace("bob,007,5\n", "  \nbob,007,5\r\n"),
        CLEAN.replace(",", " , ").replace("user , item", "UserID , Movie Id"),
        "Orders of 2026,,\n\n" + CLEAN.replace("bob,007", ",,\n\nbob,007") + "\n",
        CLEAN.replace("\n", ',"a, ""b""\nc"\n').replace('rating,"a, ""b""\nc"', "rating,note"),
        '"Orders\nof\n2026",,\n' + CLEAN,
        "sep=;\n"
        + CLEAN.replace(",", ";")
        .replace("\n", ";;\n")
        .replace("5;;", "5,00;;")
        .replace("4.5,00", "4,500"),
        CLEAN.replace("\n", ",1. März 2024\n").replace(
            "rating,1. März 2024", 'RATING,"Bought\non"'
        ),
        "\n".join([CLEAN.split()[0], *reversed(CLEAN.split()[1:])]),
    ],
    ids=[
        "Windows",
        "semicolons",
        "RecBole",
        "colons",
        "untidy",
        "spaces",
        "title",
        "quotes",
        "a title of three lines",
        "padded",
        "dates",
        "reordered",
    ],
)
def test_other_spellings_give_the_same_rows(folder, text):
    found, clean = read(text), read(CLEAN)
    assert (triples(found), found.index) == (triples(clean), clean.index)


def test_named_columns_parquet_and_odd_file_names(run, tmp_path):
    expected, _ = run(CLEAN)
    renamed = CLEAN.replace("user,item,rating", "Kunde,user,Note")
    columns = {"user": "kunde", "item": "user", "rating": "Note"}
    assert run(renamed, name="it's [r]atings*.csv", columns=columns)[0].equals(expected)
    table = pd.read_csv(tmp_path / "ratings.csv", dtype={"item": str}, keep_default_na=False)
    assert run(table.to_parquet(), name="ratings.parquet")[0].equals(expected)


@pytest.mark.parametrize(
    ("content", "source", "message"),
    [
        ("", {}, "the file is empty"),
        ("user,item\n", {}, "the file has no rows"),
        (CLEAN + "cy,7,good\n", {}, "line 8 has the rating 'good'"),
        (CLEAN + "cy,7,nan\n", {}, "line 8 has the rating 'nan'"),
        (
            "user;item;rating\na;1;1,234\n",
            {},
            "line 2 has the rating '1,234'. Its mark could group",
        ),
        ("user,item,plays\na,1,7\na,2,1.234\n", {}, 'Set `decimal: "."` or `decimal: ","`'),
        ("user,item,plays\na,1,-1\n", {}, "line 2 has a negative count"),
        ("user,item,plays\na,1,0\n", {}, "every count is 0"),
        (CLEAN + 'cy,"7,4\ncy,8",4\n', {}, "line 8 has a stray double quote, which swallows"),
        ("1,2,3\n4,5,6\n", {}, "without a header, add `header: false`"),
        (CLEAN, {"min_item_interactions": 3}, "`min_item_interactions: 3` leaves no rows"),
        (CLEAN + "cy,7,\n", {}, "line 8 has no rating"),
        (CLEAN + ",7,3\n", {}, "line 8 has no user"),
        (CLEAN + 'cy,7,"4\ncy,8,4\n', {}, "line 8 has a stray double quote"),
        ("user,item\n \n", {}, "the file has no rows"),
        (CLEAN + "cy,7\n", {}, "line 8 has 2 fields, not 3"),
        (CLEAN + "cy,7,4,5\n", {}, "line 8 has 4 fields, not 3"),
        (CLEAN.encode("cp1250"), {}, "line 5 is not UTF-8"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8 text"),
        (CLEAN.replace("user", "kunde"), {}, "The columns are 'kunde', 'item', 'rating'"),
        (CLEAN, {"columns": {"rating": "stars"}}, "no column is the rating 'stars'"),
        ("user,uid,item\n1,2,3\n", {}, "several columns could be the user"),
        (CLEAN, {"min_user_interactions": 20}, "`min_user_interactions: 20` leaves no rows"),
        (CLEAN, {"threshold": 6}, "no rating reaches the threshold of 6"),
        (CLEAN, {"threshold": 5}, "no user has enough positives"),
    ],
)
def test_bad_input_names_the_file_and_the_place(run, content, source, message):
    with pytest.raises(UserError, match=rf"ratings\.csv: .*{re.escape(message)}"):
        run(content, **source)


def test_ml_1m_as_an_archive(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "whole.zip", "w") as archive:
        archive.writestr("ml-1m/ratings.dat", "".join(f"1::{n}::4::0\n" for n in range(5)))
    whole = (tmp_path / "whole.zip").read_bytes()
    assert len(run(whole, dataset="ml-1m", name="ml-1m.zip")[0]) == 5
    with pytest.raises(UserError, match="damaged or cut off"):
        run(whole[:-30], dataset="ml-1m", name="ml-1m.zip")


def test_packed_files_give_the_same_split_and_a_cut_off_one_is_refused(run):
    text = orders().to_csv(index=False)
    packed = gzip.compress(text.encode())
    expected, _ = run(text)
    assert run(packed, name="r.csv.gz")[0].equals(expected)
    with zipfile.ZipFile("r.zip", "w") as archive:
        archive.writestr("export/r.csv", text)
        archive.writestr("__MACOSX/export/._r.csv", "")
    assert run(path="r.zip", min_user_interactions=1)[0].equals(expected)
    for content, name in ((packed[:-200], "r.csv.gz"), (orders().to_parquet()[:-9], "r.parquet")):
        with pytest.raises(UserError, match=f"{name}: .*cut off"):
            run(content, name=name)


def test_the_order_of_the_rows_does_not_matter(run):
    rows = pd.concat([orders(), orders().assign(rating=lambda rows: rows["rating"] / 3)[::2]])
    shuffled = rows.sample(frac=1, random_state=0)
    assert run(rows.to_csv(index=False))[0].equals(run(shuffled.to_csv(index=False))[0])


def test_a_file_without_a_header_or_quoting(run):
    text = '"ann\t5\t"Weird Al" Yankovic\n"ann\t4\t12" mix\n"ann\t3\tc\n'
    settings = {
        "header": False,
        "columns": {"user": 1, "item": 3, "rating": 2},
        "threshold": "none",
    }
    split, _ = run(text, quotes=False, **settings)
    assert values(split) == {'"ann "Weird Al" Yankovic': 5, '"ann 12" mix': 4, '"ann c': 3}


def test_counts_add_up_and_are_scaled_per_user(run):
    plays = "user,item,plays\na,1,1\na,2,2\na,2,2\na,3,5\na,4,4\na,5,0\nb,1,900\nb,2,900\n"
    split, account = run(plays)
    # Scaled: 1, 4, 5 and 4; and 1 and 1 for the user whose counts are equal.
    assert account["threshold"] == pytest.approx(16 / 6)
    assert values(split) == {"a 2": 4, "a 3": 5, "a 4": 4}
    assert (account["feedback"], account["repeats_merged"], account["rows_without_plays"]) == (
        "counts",
        1,
        1,
    )


def test_bare_events_are_all_positives_unless_they_are_to_be_counted(run):
    events = "user,item,when\n" + "".join(f"a,{item},today\n" for item in "1222333444")
    assert values(run(events)[0]) == {"a 1": 1, "a 2": 3, "a 3": 3, "a 4": 3}
    assert values(run(events, feedback="counts")[0]) == {"a 2": 3, "a 3": 3, "a 4": 3}
    assert len(run(CLEAN, feedback="events")[0]) == 6


@pytest.mark.parametrize(
    ("texts", "decimal", "large", "expected"),
    [
        (["4,5", "4,125", "3", "1.000"], None, False, [4.5, 4.125, 3, 1000]),
        (["4.125", ".5", "1e2", "-2"], None, False, [4.125, 0.5, 100, -2]),
        (["1,234", "1,234,567", "1 234", "1'234.5"], None, True, [1234, 1_234_567, 1234, 1234.5]),
        (["1.234", "1,234", "12"], None, True, [np.nan, np.nan, 12]),
        (["1.234", "4.5"], ",", True, [1234, 4.5]),
        (["0,125", "1e999", "inf", "4 stars", "1,23,4"], None, False, [0.125, *[np.nan] * 4]),
    ],
)
def test_numbers_are_read_as_written_or_not_at_all(texts, decimal, large, expected):
    np.testing.assert_array_equal(guessed_numbers(texts, decimal, large), expected)


def test_a_ready_made_split_is_kept_as_it_is(run, folder):
    (folder / "train.csv").write_text("user,item,rating\na,1,5\na,2,1\nb,1,2\n")
    (folder / "valid.csv").write_text("Item;User;Rating\n3;a;4\n")
    (folder / "test.csv").write_text("user,item,rating\na,4,1\na,1,1\nc,1,3\n")

    def parts(**more):
        split, account = run(train="train.csv", test="test.csv", **more)
        assert (account["rows_in_earlier_part"], values(split)["a 1"]) == (1, 5)
        return {part: sorted(values(rows)) for part, rows in split.groupby("part")}

    given = {"train": ["a 1", "a 2", "b 1"], "test": ["a 4", "c 1"]}
    assert parts(valid="valid.csv") == given | {"valid": ["a 3"]}
    assert parts() == given
    carved = parts(model="ENMF")
    assert (sorted(carved["train"] + carved["valid"]), len(carved["valid"])) == (given["train"], 1)


def test_a_file_over_the_limit_is_refused_before_it_is_read(run, folder, monkeypatch):
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(21 * 10**9)  # A hole, which takes no room.
    with pytest.raises(UserError, match=r"huge\.csv is over the limit of 20 GB"):
        run(path="huge.csv")
    monkeypatch.setattr(archives, "MAX_GIGABYTES", 0.001)
    with pytest.raises(UserError, match="unpacked, it is over the limit"):
        run(gzip.compress(CLEAN.encode() * 20_000), name="r.csv.gz")


def test_lfm_user_groups_from_its_events_and_group_files(folder):
    sample = real_data("lfm-user-groups-sample")
    found = inprocess.run(
        datasets=["lfm-user-groups"],
        models=["Pop-B"],
        sources={"lfm-user-groups": {"path": str(sample)}},
    )
    events = pd.read_csv(sample / "user_events.txt", sep="\t", header=None, dtype=str)
    plays = events.groupby([0, 1]).size()
    scores = plays.groupby(level=0).transform(
        lambda own: 1 + 4 * (own - own.min()) / (np.ptp(own) or 1)
    )
    kept = (scores >= scores.mean()) & (plays.groupby(level=0).transform("size") >= 20)
    assert values(found.files("split")[0]) == {" ".join(pair): n for pair, n in plays[kept].items()}
    [account] = found.table("datasets").to_dict("records")
    assert (account["rows_read"] - account["repeats_merged"], len(plays)) == (5949, 5949)
    assert "the published counts are 2,999 users" in account["warning"]
    assert found.table("demographics").query("value != 'NA'")["users"].sum() == 3


def test_amazon_has_the_item_first_and_merges_repeats_last(run):
    sample = real_data("amazon-2018-sample") / "Magazine_Subscriptions.csv"
    with pytest.raises(UserError, match="`min_user_interactions: 20` leaves no rows"):
        run(dataset="amazon-grocery", path=sample)
    # The mean of all five rows is 4.2, and item 1 passes by its better review.
    rows = "1,u,5.0,0\n1,u,1.0,0\n2,u,5.0,0\n3,u,5.0,0\n3,u,5.0,0\n"
    split, account = run(
        rows, dataset="amazon-grocery", min_user_interactions=5, min_item_interactions=1
    )
    assert values(split) == {"u 1": 5, "u 2": 5, "u 3": 5}
    assert (account["threshold"], account["repeats_merged"]) == (4.2, 1)


@given(st.lists(st.integers(0, 60), max_size=10), st.integers(0, 99))
def test_holdout_sizes(sizes, seed):
    sizes = [3, *sizes]
    rows = matrix(np.arange(60) < np.array(sizes)[:, None])
    parts = holdout(rows, np.random.default_rng(seed), 0.2, 0.2)
    for user, n in enumerate(sizes):
        counts = np.bincount(parts[pairs(rows)[0] == user], minlength=4)
        fifth = (n + 4) // 5
        expected = [n - 2 * fifth, fifth, fifth, 0] if n >= 3 else [0, 0, 0, n]
        assert counts[[TRAIN, VALID, TEST, UNUSED]].tolist() == expected


def test_holdout_of_a_sample_leaves_the_other_users_whole():
    rows = matrix(np.ones((50, 10)))
    everyone, sampled = (
        holdout(rows, np.random.default_rng(0), 0.2, 0.2, size).reshape(50, 10)
        for size in (None, 7)
    )
    tested = (sampled == TEST).any(axis=1)
    assert tested.sum() == 7
    assert (sampled[tested] == everyone[tested]).all()
    assert (sampled[~tested] == TRAIN).all()


def test_holdout_favours_no_item():
    parts = holdout(matrix(np.ones((5000, 5))), np.random.default_rng(0), 0.2, 0.2)
    np.testing.assert_allclose((parts == TEST).reshape(-1, 5).mean(0), 0.2, atol=0.02)
