"""`noisyrec recommend`, `add-items` and `compare`, through the command, in this process."""

import json
import re
import shlex
import shutil
import sys
from contextlib import chdir, closing
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread
from unittest.mock import patch
from wsgiref.simple_server import WSGIRequestHandler, make_server

import numpy as np
import pandas as pd
import pytest
from released import MODELS, by_genre, released, stored
from samples import examples
from scipy.stats import ttest_rel

import noisyrec
from noisyrec import cli
from noisyrec.data.splits import positives
from noisyrec.serving.recent import HistoryRanker, TrendingRanker

SHELVES = ["garden", "kitchen", "toys"]


@pytest.fixture
def command(folder, monkeypatch, capsys):
    def command(line):
        """What it prints, or its error."""
        monkeypatch.setattr(sys, "argv", ["noisyrec", *shlex.split(line)])
        try:
            cli.main()
        except SystemExit as error:
            return f"{error}{capsys.readouterr().err}"
        return capsys.readouterr().out

    return command


@pytest.fixture(scope="module")
def shop_files(tmp_path_factory):
    """Each of 900 users keeps to one shelf. In March, all turn to the shelves' later items."""
    random = np.random.default_rng(0)
    picks = random.random((900, 4, 10)).argsort()[..., :3]
    users, months, _ = np.indices(picks.shape).reshape(3, -1)
    items, days = 30 * (months > 1) + users % 3 + 3 * picks.ravel(), random.integers(1, 28, 10_800)
    rows = zip(users, items, months + 1, days, strict=True)
    with chdir(place := tmp_path_factory.mktemp("shop")):
        lines = ("u{},p{:02},2023-{:02}-{:02}\n".format(*row) for row in rows)
        Path("ratings.csv").write_text("".join(["user,item,time\n", *lines]))
        catalogue(range(60)).to_csv("items.csv", index=False)
        words = "noisyrec init ratings.csv --items items.csv --features shelf=category".split()
        with patch("sys.argv", words):
            cli.main()
    return place


@pytest.fixture
def shop(shop_files, command):
    """Copy the shop's files, and return a function that makes a release from them."""
    shutil.copytree(shop_files, ".", dirs_exist_ok=True)

    def release(arguments, public=True):
        settings = f"'release={{public_catalogue: {public}}}' 'protocols=[temporal]'"
        first = "" if Path("ledger.json").exists() else "--first"
        said = command(f"release {first} {arguments} --config {settings}")
        assert "Released" in said, said

    return release


def catalogue(numbers):
    return pd.DataFrame([{"item": f"p{n:02}", "shelf": SHELVES[n % 3]} for n in numbers])


def lists_in(file):
    return pd.read_parquet(file).groupby("user")["item"].agg(list).to_dict()


def test_every_user_gets_the_list_that_python_serves(shop, command):
    shop("--to m --model Hybrid --as-of 2023-03-01")
    assert "They are personal" in command("recommend m ratings.csv --to lists.parquet -k 5")
    users = pd.read_csv("ratings.csv").groupby("user").agg(list)
    served = noisyrec.load_release("m").recommend(users["item"], 5, users["time"], scores=True)
    written = pd.read_parquet("lists.parquet").sort_values(["user", "rank"])
    assert list(written) == ["user", "item", "rank", "score"]
    assert written["rank"].tolist() == [1, 2, 3, 4, 5] * 900
    expected = [pair for one in served for pair in one]
    np.testing.assert_allclose(written["score"], [score for _, score in expected], atol=1e-4)
    assert (written["item"] == [item for item, _ in expected]).mean() > 0.99  # Some tie to 1e-7.


def test_lists_follow_the_threshold_the_filters_and_the_order_of_times(command):
    by_genre(card={"filters": {"threshold": 4}})
    Path("r.csv").write_text(
        "user,item,rating\n007,101,5\n007,107,1\n007,102,2\nb,999,5\nc,102,4\n"
    )
    Path("sold.txt").write_bytes("113\r\n\r\n".encode("utf-8-sig"))
    said = command("recommend m r.csv --to l.csv -k 2 --exclude sold.txt")
    lists = pd.read_csv("l.csv", dtype=str).groupby("user")["item"].agg(list).to_dict()
    assert lists == {"007": ["119", "125"], "c": ["108", "114"]}
    assert "1 rows (20.0%), such as '999'" in said
    assert "1 users got no list" in said
    command("recommend m r.csv --to l.parquet --only sold.txt")
    assert lists_in("l.parquet") == {"007": ["113"], "c": ["113"]}

    released(HistoryRanker(), "abc", "own", repeats=True, as_of="2023-01-01")
    Path("t.csv").write_text("user,item,date\nu,b,2023-02-01\nu,c,2023-03-01\nu,a,2022-01-01\n")
    command("recommend own t.csv --to l.parquet")
    assert lists_in("l.parquet") == {"u": ["c", "b", "a"]}
    command("recommend own t.csv --to l.parquet --as-of 2023-03-01")
    assert lists_in("l.parquet") == {"u": ["b", "a"]}


def test_only_a_model_that_reads_time_needs_the_files_times(command):
    by_genre(as_of="2023-01-01")
    released(HistoryRanker(), ["101"], "own", repeats=True, as_of="2023-01-01")
    Path("r.csv").write_text("user,item\nann,101\n")
    assert "lists of 1 users" in command("recommend m r.csv --to l.parquet")
    assert "time" in command("recommend own r.csv --to other.parquet")
    assert not Path("other.parquet").exists()


def test_with_both_a_time_and_an_order_the_order_only_breaks_ties(command):
    released(HistoryRanker(), "abc", repeats=True)
    rows = "u,a,2023-01-01,9", "u,c,2023-02-01,2", "u,b,2023-02-01,1"
    Path("r.csv").write_text("\n".join(["user,item,day,line", *rows]))
    Path("config.yaml").write_text(
        "{datasets: [shop], models: [EASE], epsilons: [], sources: "
        "{shop: {path: r.csv, columns: {time: day, order: line}}}}"
    )
    command("recommend m r.csv --to l.parquet")
    assert lists_in("l.parquet") == {"u": ["c", "b", "a"]}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("r.csv --to m/l.parquet", "lists are personal"),
        ("r.csv --to r.csv", "something other than lists"),
        ("r.csv --to other.csv", "something other than lists"),
        ("r.csv --to l.xlsx", ".parquet or .csv"),
        ("r.csv --to l.csv", "as a formula"),
        ("other.csv --to l.parquet", "knows none of the items"),
        ("absent.csv --to l.parquet", "there is no file"),
        ("r.csv --to l.parquet --only other.csv", "one id a line"),
        ("r.csv --to l.parquet --as-of 2023-01-01", "time"),
        ("r.csv --to l.parquet -k 0", "from 1 up"),
    ],
)
def test_recommend_refuses_and_leaves_no_file(command, arguments, words):
    by_genre()
    Path("r.csv").write_text("user,item\n=1+1,101\nb,102\n")
    Path("other.csv").write_text("user,item\na,sku-101\nb,sku-102\n")
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    assert words in command(f"recommend m {arguments}")
    assert before == {file: file.read_bytes() for file in Path().rglob("*.*")}


@pytest.mark.parametrize("model", ["Content", "Hybrid"])
def test_new_items_are_ranked_by_features_and_gone_ones_still_count_in_a_history(
    shop, command, model
):
    shop(f"--to old --model {model} --as-of 2023-03-01")
    ledger = Path("ledger.json").read_bytes()
    catalogue(range(3, 66)).sample(frac=1, random_state=0).to_csv("new.csv", index=False, sep=";")
    assert "6 were added, and 3 are gone" in command("add-items old new.csv --to new")
    old, new = map(noisyrec.load_release, ["old", "new"])
    assert new.items == [f"p{n:02}" for n in range(3, 66)]
    assert new.unknown(["p00", "p64", "p99"]) == ["p99"]
    for item, shelf in [("p01", 1), ("p64", 1), ("p62", 2)]:
        assert {int(one[1:]) % 3 for one in new.recommend([item], 5)} == {shelf}
        assert {int(one[1:]) % 3 for one in new.similar(item, 5)} == {shelf}
    assert set(new.recommend(["p02"], 2, only=new.items[-6:])) == {"p62", "p65"}
    assert not {"p00", "p01", "p02"} & {*new.recommend(["p03"], 99), *new.similar("p03", 99)}
    assert "6 were added, and 3 are no longer listed" in Path("new/card.html").read_text()
    changed = {key for key in new.card if new.card[key] != old.card.get(key)}
    assert changed == {"items", "catalogue_changes"}
    assert Path("ledger.json").read_bytes() == ledger

    assert "3 were added, and 6 are gone" in command("add-items new items.csv --to back")
    back = noisyrec.load_release("back")
    assert (back.items, len(back.card["catalogue_changes"])) == (old.items, 2)


def test_add_items_refuses_what_would_leak_or_is_likely_a_mistake(shop, command):
    shop("--to public --model EASE")
    shop("--to private --model EASE", public=False)
    stored(1)
    catalogue(range(60, 63)).to_csv("few.csv", index=False)
    pd.read_csv("ratings.csv").assign(shelf="toys").to_csv("joined.csv", index=False)
    for arguments, words in [
        ("public few.csv --to out", "add --missing keep"),
        ("public joined.csv --to out", "seems to name users"),
        ("public items.csv --to private", "exists already"),
        ("private items.csv --to out", "add --public-catalogue"),
        ("Hybrid items.csv --to out", "format 1"),
    ]:
        assert words in command(f"add-items {arguments}")
        assert not Path("out").exists()
    assert "reads no features" in command("add-items public few.csv --to out --missing keep")
    assert noisyrec.load_release("out").recommend([], 63)[-3:] == ["p60", "p61", "p62"]
    command("add-items private items.csv --to declared --public-catalogue")
    assert "took that list as public" in Path("declared/card.html").read_text()


def test_the_configs_filter_of_items_applies_to_a_newer_catalogue(shop, command):
    def with_status(numbers, file):
        table = catalogue(numbers)
        table.assign(status=np.where(table.index % 20 == 10, "draft", "live")).to_csv(
            file, index=False
        )

    with_status(range(60), "items.csv")
    with_status(range(80), "new.csv")
    text = Path("config.yaml").read_text()
    Path("config.yaml").write_text(
        text.replace("item_file:", "item_file:\n      drop: {status: draft}")
    )
    shop("--to old --model Content")
    Path("config.yaml").rename("shop.yaml")
    assert "--configfile" in command("add-items old new.csv --to new")
    assert "19 were added" in command("add-items old new.csv --to new --configfile shop.yaml")
    assert "p70" not in noisyrec.load_release("new").items


def test_a_built_in_datasets_own_file_is_read_by_its_layout(command):
    by_genre(card={"dataset": "ml-100k", "filters": {"threshold": 4}})
    Path("u.data").write_text("1\t101\t5\t881250949\n1\t107\t2\t881250950\n")
    assert "--configfile names it" in command("recommend m u.data --to l.parquet")
    Path("config.yaml").write_text("{datasets: [ml-100k], models: [Content], epsilons: []}")
    command("recommend m u.data --to l.parquet -k 2")
    assert lists_in("l.parquet") == {"1": ["113", "119"]}


def test_the_files_that_the_config_names_may_be_gone(command):
    by_genre(card={"dataset": "shop"})
    Path("config.yaml").write_text(
        "{datasets: [shop, blog], models: [EASE], epsilons: [], sources: {blog: {path: b.csv}, "
        "shop: {path: january.csv, columns: {user: who, item: what}, drop: {who: test}, "
        "items: items.csv, features: {genre: tags}, users: users.csv, groups: [age]}}}"
    )
    Path("february.csv").write_text("what,who\n101,ann\n")
    command("recommend m february.csv --to l.parquet -k 1")
    assert lists_in("l.parquet") == {"ann": ["107"]}


def test_a_release_that_was_made_under_the_mean_threshold_takes_the_configs_number(command):
    by_genre(epsilon=0, card={"dataset": "shop", "filters": {"threshold": "mean"}})
    Path("r.csv").write_text("user,item,rating\nann,101,2\nann,102,5\n")
    config = "{datasets: [shop], models: [EASE], epsilons: [], sources: {shop: {path: r.csv}}}"
    Path("config.yaml").write_text(config)
    assert "such as `threshold: 4`" in command("recommend m r.csv --to l.parquet")
    Path("config.yaml").write_text(config.replace("r.csv", "r.csv, threshold: 4"))
    command("recommend m r.csv --to l.parquet -k 1")
    assert lists_in("l.parquet") == {"ann": ["108"]}


def test_a_threshold_of_zero_in_the_config_keeps_dislikes_out_of_a_history(command):
    by_genre(epsilon=0, card={"dataset": "shop"})
    Path("r.csv").write_text("user,item,rating\nann,101,-1\nann,102,1\n")
    Path("config.yaml").write_text(
        "{datasets: [shop], models: [EASE], epsilons: [], "
        "sources: {shop: {path: r.csv, threshold: 0}}}"
    )
    assert "Scores from 0 up count" in command("recommend m r.csv --to l.parquet -k 1")
    assert lists_in("l.parquet") == {"ann": ["108"]}


def test_a_comparison_worked_by_hand(command):
    before = "a,x a,y b,x b,z c,x c,y d,w".split()
    later = "a,x a,z b,y b,w c,v c,w e,x".split()
    lines = [f"{one},2023-01-01" for one in before] + [f"{one},2023-02-01" for one in later]
    Path("r.csv").write_text("\n".join(["user,item,date", *lines, "a,w,2023-03-01"]))
    Path("ours.csv").write_text("user,item,rank\na,w,3\na,z,2\na,q,1\nb,w,1\nb,y,2\n")
    scored = {"user": list("aaabc"), "item": list("zwqwv"), "score": [1.0, 2, 3, 1, 1]}
    pd.DataFrame(scored).to_parquet("theirs.parquet")
    said = command(
        "compare r.csv --since 2023-02-01 --until 2023-03-01 -k 2 ours.csv theirs.parquet"
    )
    ours, theirs = [1, 1, 0], [0, 0.5, 0.5]
    found = dict(re.findall(r"(?m)^  (\S+) +(\d\.\d+)", said))
    assert re.search(r"(?m)^  History +0.0000$", said)  # Without a hit, it has no interval.
    # Popularity lists z and w for a, y and w for b, and z and w for c.
    assert found == {
        "ours.csv": "0.6667",
        "theirs.parquet": "0.3333",
        "History": "0.0000",
        "Popularity": "0.8333",
    }
    low, high = ttest_rel(ours, theirs).confidence_interval()
    assert f"not clearly different from theirs.parquet: +0.3333 ({low:+.4f} to {high:+.4f})" in said
    for words in ("mean of 3 users", "leaves out 1", "no list for 1", "true rows", "repeats: true"):
        assert words in said
    assert "no row from 2024-01-01 on" in command("compare r.csv --since 2024-01-01 ours.csv")
    assert "`rank` or `score`" in command("compare r.csv --since 2023-02-01 r.csv")


def test_a_comparison_gives_no_interval_for_one_user(command):
    released(HistoryRanker(), "xy", epsilon=0, repeats=True)
    rows = [f"{user},x,2023-0{month}-01" for user in "ab" for month in (1, 2)]
    Path("r.csv").write_text("\n".join(["user,item,date", *rows, "a,y,2023-02-02"]))
    said = command("compare r.csv --since 2023-02-01 m")
    assert re.search(r"  m +0.7500", said)
    assert "nan" not in said


def test_a_comparison_finds_the_positives_once_for_each_period(command):
    for name in "ab":
        by_genre(name=name, epsilon=0, card={"filters": {"threshold": 4}})
    rows = (f"u{n},{101 + n + 6 * m},5,2023-0{m + 1}-01" for n in range(3) for m in range(2))
    Path("r.csv").write_text("\n".join(["user,item,rating,date", *rows]))
    with patch.object(positives, "merged", wraps=positives.merged) as merged:
        assert re.search(r"  b +1.0000", command("compare r.csv --since 2023-02-01 a b"))
    assert merged.call_count == 2


def test_a_comparison_says_when_a_release_is_outdated_or_has_seen_the_answers(shop, command):
    with_repeats = Path("config.yaml").read_text()
    Path("config.yaml").write_text(with_repeats.replace("repeats: true", "repeats: false"))
    shop("--to march --model Trending --as-of 2023-03-01")
    shop("--to april --model Trending --as-of 2023-03-28")
    ledger = Path("ledger.json").read_bytes()
    said = command("compare ratings.csv --since 2023-04-01 march")
    assert "Yes. A fresh release" in said
    assert "march is 31 days old" in said
    said = command("compare ratings.csv --since 2023-04-01 march april")
    assert "march is worse than april" in said
    assert "april is 4 days old" in said
    Path("config.yaml").write_text(with_repeats)
    assert "does not beat History" in command("compare ratings.csv --since 2023-04-01 -k 3 march")
    Path("config.yaml").write_text(with_repeats.replace("temporal", "holdout"))
    card = {"date": "2023-03-01T00:00Z"}
    released(TrendingRanker(np.ones(2)), ["p30", "p31"], "by-order", 1, card, "Trending")
    said = command("compare ratings.csv --since 2023-04-01 by-order")
    assert "This cannot be told yet: Trending reads time" in said
    Path("config.yaml").write_text(with_repeats)
    said = command("compare ratings.csv --since 2023-03-01 --until 2023-03-28 march")
    days = pd.to_datetime(pd.read_csv("ratings.csv")["time"])
    middle = days[days.between("2023-03-02", "2023-03-27")].median()
    assert f"march is {middle.day - 1} days old on {middle:%Y-%m-%d}" in said
    assert "seen the answers" in command("compare ratings.csv --since 2023-03-01 april")
    assert Path("ledger.json").read_bytes() == ledger


def test_the_docs_calls_and_web_service_work_as_written(shop):
    shop("--to model --model Hybrid --as-of 2023-05-01")
    calls, service, *_ = examples("serving.md")
    exec(calls, {})
    exec(service, names := {})

    class Quiet(WSGIRequestHandler):
        def log_message(self, *_):
            pass

    def post(body):
        thread = Thread(target=server.handle_request)
        thread.start()
        with closing(HTTPConnection(*server.server_address)) as connection:
            connection.request("POST", "/", body)
            answer = connection.getresponse()
            found = answer.status, json.load(answer)
        thread.join()
        return found

    expected = noisyrec.load_release("model").recommend(["p01"], exclude=["p04"])
    with make_server("127.0.0.1", 0, names["app"], handler_class=Quiet) as server:
        asked = json.dumps({"history": ["p01", "x"], "exclude": ["p04"]})
        assert post(asked) == (200, {"items": expected, "unknown": ["x"]})
        for wrong in ("", "[]", "{}", '{"history": "p01"}'):
            assert post(wrong)[0] == 400


@pytest.mark.parametrize("model", [*MODELS, "Trending", "History"])
def test_the_docs_recipe_gives_the_packages_lists(shop, command, model):
    if model not in ("Hybrid", "History", "EASE"):
        text = Path("config.yaml").read_text()
        Path("config.yaml").write_text(text.replace("repeats: true", "repeats: false"))
    shop(f"--to old --model {model} --as-of 2023-04-01")
    catalogue(range(3, 66)).to_csv("new.csv", index=False)
    command("add-items old new.csv --to new")
    exec(examples("serving.md")[-1], names := {})
    histories = [[], ["p07", "x"], ["p01", "p64", "p31", "p04", "p31"], ["p65"], ["p09", "p35"]]
    histories.insert(0, ["p10", "p10", "p11", "p12", "p13", "p14", "p15"])  # Often, or lately?
    for name in ("old", "new"):
        recipe, package = names["Served"](name), noisyrec.load_release(name)
        for history in histories[: None if name == "new" else 4]:
            scores = dict(package.recommend(history, 99, scores=True))
            found = [scores[item] for item in recipe.recommend(history, 99)]
            # Hybrid rounds its places, so that a list does not depend on the others of its batch.
            rounding = 0.02 if model == "Hybrid" else 1e-6
            assert found == pytest.approx(list(scores.values()), abs=rounding)


def test_the_docs_plug_in_is_released_and_served_by_its_own_ranker(shop, command):
    Path("nearby.py").write_text(examples("serving.md")[2])
    shop("--to model --model nearby:Nearby")
    assert noisyrec.load_release("model").recommend(["p01"], 3) == ["p01", "p04", "p07"]
    assert "900 users" in command("recommend model ratings.csv --to lists.parquet")
    assert "no method `with_items`" in command("add-items model items.csv --to more")
    Path("nearby.py").unlink()
    del sys.modules["nearby"]
    assert "Put its module on Python's path" in command("recommend model ratings.csv --to l.csv")
