"""From a file to a split."""

import functools
import http.server
import json
import re
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import matrix, real_data

from noisyrec.checksums import checksum
from noisyrec.config.schema import Config
from noisyrec.data.holdout import holdout
from noisyrec.data.matrix import pairs
from noisyrec.data.split import TEST, TRAIN, UNUSED, VALID, Split
from noisyrec.errors import UserError
from noisyrec.plan.grid import plan_study
from noisyrec.steps import download, preprocess
from noisyrec.steps.task import Task

CLEAN = "user,item,rating\nann,007,5\nann,7,4.5\nann,NA,5\nann,żółć,1\nbob,007,5\nbob,7,1\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content=None, dataset="own", name="ratings.csv", **source):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            source = {"path": name, "min_user_interactions": 1} | source
        config = Config(
            study="s", datasets=[dataset], models=["ENMF"], epsilons=[], sources={dataset: source}
        )
        [job] = plan_study(config).jobs("preprocess")
        preprocess.run(Task(tmp_path, tmp_path / "checkpoint", 1), **job.settings, **job.options)
        return pd.read_parquet("split.parquet"), json.loads((tmp_path / "account.json").read_text())

    return run


def test_ml_1m_has_the_published_counts(run):
    split, account = run(dataset="ml-1m", path=real_data("ml-1m"))
    assert (split["user"].nunique(), split["item"].nunique(), len(split)) == (6038, 3533, 575_281)
    assert (account["users"], account["items"], account["interactions"]) == (6038, 3533, 575_281)
    assert round(account["threshold"], 6) == 3.581564
    expected = {"train": 340_356, "valid": 117_460, "test": 117_460, "unused": 5}
    assert split["part"].value_counts().to_dict() == expected


def test_ml_100k_comes_with_recbole(run):
    _, account = run(dataset="ml-100k")
    assert (account["users"], account["items"], account["interactions"]) == (942, 1447, 55_375)


def test_ml_100k_in_its_own_format_gives_the_same_split(run):
    assert run(dataset="ml-100k", path=real_data("ml-100k"))[0].equals(run(dataset="ml-100k")[0])


def test_positives_by_hand(run, tmp_path):
    split, account = run(CLEAN)
    found = sorted(map(" ".join, split[["user", "item"]].to_numpy()))
    assert found == ["ann 007", "ann 7", "ann NA", "bob 007"]
    assert sorted(split["part"]) == ["test", "train", "unused", "valid"]
    assert (account["threshold"], account["rows_below_threshold"]) == (21.5 / 6, 2)
    assert Split(tmp_path).index.users.to_pylist() == ["ann"]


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
        "reordered",
    ],
)
def test_other_spellings_give_the_same_split(run, text):
    assert run(text)[0].equals(run(CLEAN)[0])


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
        (CLEAN + 'cy,7,"1,234"\n', {}, "line 8 has the rating '1,234'"),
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


def test_download_checks_its_checksum_and_says_what_to_fetch(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "data.zip").write_text("ratings")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def fetch(name, expected):
            task = Task(tmp_path / "out", tmp_path / "checkpoint", 1)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            download.run(task, url=url, checksum=expected, target=f"there/{name}")

        right = checksum(tmp_path / "data.zip", "md5")
        with pytest.raises(
            UserError, match=r"Fetch http.*gone\.zip and put it at .*there/gone\.zip"
        ):
            fetch("gone.zip", right)
        with pytest.raises(UserError, match="wrong checksum"):
            fetch("data.zip", "md5:0")
        fetch("data.zip", right)
        server.shutdown()
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["ratings"]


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


def test_holdout_favours_no_item():
    parts = holdout(matrix(np.ones((5000, 5))), np.random.default_rng(0), 0.2, 0.2)
    np.testing.assert_allclose((parts == TEST).reshape(-1, 5).mean(0), 0.2, atol=0.02)
