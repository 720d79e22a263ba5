"""`noisyrec release`, in this process. Its noise has no seed, so the margins are wide."""

import html
import re
import shutil
import tarfile
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import inprocess
import pandas as pd
import pytest
from releasing import (
    IDS,
    LISTED,
    UNLISTED,
    card,
    configure,
    entries,
    everything_in,
    nothing_came_out,
)
from samples import ROOT, examples

import noisyrec
from noisyrec.analysis.results.study import Study
from noisyrec.config.check import check_config
from noisyrec.config.yaml_file import config_values
from noisyrec.release import training
from noisyrec.release.card import page_of
from noisyrec.release.closing import obstacles

EASE = "--to out --first --model EASE --epsilon 6"


def text_of(page):
    return html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", page))


@pytest.mark.parametrize("model", ["Hybrid", "Content", "EASE", "iALS"])
def test_a_release_learns_the_tastes_and_holds_nothing_private(release, model):
    said = release(f"--to out --first --model {model} --epsilon 8")
    assert re.search(r"Left out 1 of 6,\d+ rows \(0.0%\), whose items the catalogue lacks", said)
    served = noisyrec.load_release("out")
    assert list(served.items) == [*IDS, "unsold"]
    lists = served.recommend([["sku-02", "sku-04"], ["sku-07"]], k=5)
    assert [served.items.index(found[0]) % 2 for found in lists] == [0, 1]
    private = ("person0", "only-mine", "secret", "Left out", "orders.csv")
    assert not any(word in everything_in("out") for word in private)
    stated = [card("out")[key] for key in ("epsilon", "delta", "unit", "model", "total_epsilon")]
    epsilon = 0 if model == "Content" else 8
    assert stated == [epsilon, 1e-5, "user", model, pytest.approx(epsilon)]


def test_without_an_items_file_the_catalogue_is_chosen_privately_and_two_releases_differ(release):
    configure(UNLISTED, {"public_catalogue": None})
    for name in ("a --first", "b"):
        assert "choosing the catalogue" in release(f"--to {name} --model EASE --epsilon 6")
        assert list(noisyrec.load_release(name[0]).items) == IDS
        assert "only-mine" not in everything_in(name[0])
    first, second = (pd.read_parquet(f"{name}/items.parquet")["counts"] for name in "ab")
    assert (first != second).all()
    assert 6 < card("b")["total_epsilon"] < 12


def test_a_catalogue_that_is_not_public_gives_the_features_of_the_chosen_items_alone(release):
    with Path("items.csv").open("a") as file:
        file.write("only-mine,for-Jane-Doe,1\nwithdrawn-for-Joe,odd,1\n")
    hidden = LISTED | {"item_file": LISTED["item_file"] | {"drop": {"item": "withdrawn-for-Joe"}}}
    configure(hidden, {"public_catalogue": False})
    assert "Released" in release("--to out --first --model Hybrid --epsilon 8")
    assert list(noisyrec.load_release("out").items) == IDS
    assert "odd" in everything_in("out")
    assert not re.search("(?i)only-mine|jane|joe|unsold", everything_in("out"))
    assert card("out")["catalogue"] == "chosen privately"


@pytest.mark.parametrize("name", ["orders.csv", "copy.csv"])
def test_the_orders_are_no_public_catalogue(release, name):
    orders = pd.read_csv("orders.csv").assign(genre="any")
    orders.to_csv("orders.csv", index=False)
    orders.drop_duplicates("item").to_csv("copy.csv", index=False)
    configure(LISTED | {"items": name})
    assert "public_catalogue: false" in release("--to out --first --model Content")
    assert nothing_came_out()


@pytest.mark.parametrize(("listed", "refused"), [(28, False), (26, True)])
def test_a_catalogue_that_lacks_over_a_tenth_of_the_rows_is_refused(release, listed, refused):
    ids = [*IDS[:listed], *map(str.upper, IDS[listed:])]
    pd.DataFrame({"item": ids, "genre": "any"}).to_csv("items.csv", index=False)
    orders = pd.read_csv("orders.csv")
    said = release(EASE)
    assert f"{(~orders['item'].isin(ids)).sum():,} of {len(orders):,} rows" in said
    assert nothing_came_out() == refused
    assert bool(re.search(r"sku-2\d", said) and re.search(r"SKU-2\d", said)) == refused


@pytest.mark.parametrize(
    ("source", "more", "arguments", "words"),
    [
        ({}, {"release": {"public_catalogue": None}}, EASE, "write `public_catalogue: true`"),
        ({}, {"release": {"public_catalogue": False}}, "--model Content", "only the public list"),
        ({"features": {}}, {}, "--model Content", "needs `features`"),
        ({"feedback": "counts"}, {}, EASE, "`threshold: 4`"),
        ({"min_item_interactions": 2}, {}, EASE, "min_item_interactions: 0"),
        ({"separator": None}, {}, EASE, 'separator: ","'),
        ({}, {"delta": 0.01}, EASE, "above one over the number of users"),
        ({}, {"tuning": {"iALS": "default"}}, "--model iALS --epsilon 1", "from true rows"),
        ({}, {"release": {"ledger": "results/l"}}, EASE, "gets deleted"),
        ({}, {"release": {"ledger": "out/l"}}, EASE, "Move the ledger"),
        ({}, {"release": {"total_epsilon": 0}}, EASE, "leaves nothing"),
        ({}, {}, "--model MultVAE --epsilon 1", "holds for continuous noise"),
        ({}, {}, "--model Pop-B --epsilon 1", "--model takes "),
        ({}, {}, "--model EASE", "needs an --epsilon"),
        ({}, {}, "--model EASE --epsilon 11", "above `report.max_epsilon`"),
        ({}, {}, "--model EASE --epsilon nan", "a finite number"),
        ({}, {}, f"{EASE} --as-of 1.11.2011", "such as 2011-11-01"),
        ({}, {}, f"{EASE} --as-of 2011-11-01", "time"),
        ({}, {}, f"{EASE} --to orders.csv", "replaces nothing"),
        ({}, {}, f"{EASE} --to .", "replaces nothing"),
        ({}, {}, "", "has not run"),
    ],
)
def test_a_refusal_names_its_fix_and_spends_nothing(release, source, more, arguments, words):
    configure(LISTED | source, **more)
    assert words in release(f"--to out --first {arguments}")
    assert nothing_came_out()


def test_the_shipped_config_is_no_fallback(release):
    Path("config.yaml").rename("shop.yaml")
    assert "add --configfile shop.yaml" in release(EASE)
    Path("results/first").mkdir(parents=True)
    Path("results/first/provenance.json").touch()
    assert "has changed since the study first" in release("--to out --first")
    Path("shop.yaml").touch()
    assert "add --configfile shop.yaml" in release(EASE)
    shutil.rmtree("results")
    Path("shop.yaml").unlink()
    assert "noisyrec init" in release(EASE)
    assert nothing_came_out()


def test_the_decision_is_released_only_while_it_holds_for_a_whole_user(release):
    def after(**more):
        inprocess.run(**configure(models=["EASE"], **more))
        return release("--to out --first")

    assert "add --model EASE --epsilon 0.3." in after(epsilons=[0.3], report={"min_group_size": 9})
    assert "protects one interaction" in after(
        mechanisms=["central-interaction"], epsilons=[1], report={"max_epsilon": 99}
    )
    assert "write `planned: 1`" in after(epsilons=[10])
    configure(models=["EASE"])
    assert "has changed since" in release("--to out --first")
    distributed = {"mechanisms": ["distributed-user"], "report": {"trust_server": False}}
    assert "public_catalogue: true" in after(release={"public_catalogue": None}, **distributed)
    configure(models=["EASE"], **distributed)  # The answer does not outdate the study.
    said = release("--to out --first")
    assert "central by nature" in said
    assert re.search("In the study, this model (lost|gained) [0-9]", said)
    assert [card("out")[key] for key in ("model", "epsilon")] == ["EASE", 4]
    assert "study of the same users" in Path("out/card.html").read_text()


def test_the_end_of_a_study_learns_of_a_spent_ledger_without_the_data(release):
    config = check_config(config_values(["config.yaml"]), [Path("config.yaml")])
    assert obstacles(config, "shop", "holdout", "EASE", 4) == []
    release("--to out --first --model EASE --epsilon 10")
    assert "Nothing is left" in obstacles(config, "shop", "holdout", "EASE", 4)[0]


def test_the_card_and_the_study_give_one_figure_in_the_same_words(release):
    values = configure(models=["EASE"], epsilons=[1, 4, 10])
    study = Study(inprocess.run(**values).folder)
    studied = {one.epsilon: one.what_leaks for one in study.guarantees.values()}
    with Path("orders.csv").open("a") as file:  # Enough users to name some items at ε = 1.
        file.writelines(f"new{n},sku-{n % 4 * 3 + m:02}\n" for n in range(2000) for m in range(3))
    shares = {1: "2.0%", 4: "8.1%", 10: "37.3%"}
    for number, (source, epsilon) in enumerate(product([LISTED, UNLISTED], shares)):
        configure(source, {"total_epsilon": 20})
        release(f"--to {number} --model EASE --epsilon {epsilon} {'--first' * (not number)}")
        assert card(str(number))["risk"] == studied[epsilon]
        page = text_of(Path(f"{number}/card.html").read_text())
        assert f"at most {shares[epsilon]} of" in page
        assert not re.search("ρ|zCDP|small chance|rows", page)
    assert "at most 22,027 times the chance without it, plus 0.00001" in page


def test_a_dry_run_shows_the_card_and_spends_nothing(release):
    assert "Would release EASE on shop" in release(f"{EASE} --dry-run")
    assert nothing_came_out()
    draft = text_of(Path("out-draft.html").read_text())
    release(EASE)
    final = text_of(Path("out/card.html").read_text())
    assert re.sub("This is a draft.*\n", "", draft) == final != draft


def test_a_card_of_the_first_format_is_drawn_with_its_later_changes(folder):
    with tarfile.open(ROOT / "tests" / "stored" / "release-format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    page = page_of(card("Hybrid") | {"catalogue_changes": ["<b>2</b> items were added."]})
    assert "<b>2</b> items were added." in text_of(page)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("", "", "Released"),
        ("sensitivity=1", "sensitivity=0.5", "understates a sensitivity"),
        ("zeros, zeros, counts", "zeros, zeros, total", "outside its budget"),
        ("zeros, zeros, counts", "zeros, zeros, counts / rows.shape[0]", "or their number"),
        ("zeros, zeros, counts", "zeros, zeros, counts[1:]", "a row for each"),
        ("budget.rounded(weighted)", "weighted", "not made of rounded parts"),
        ("rounds_parts = True", "", "with `rounds_parts = True`"),
    ],
)
def test_a_plug_in_is_released_if_it_passes_the_check_and_the_card_says_whose_it_is(
    release, old, new, words
):
    [code] = examples("release.md")
    assert old in code
    Path("mine.py").write_text(code.replace(old, new))
    assert words in release("--to out --first --model mine:Popular --epsilon 4")
    assert nothing_came_out() == bool(old)
    if not old:
        assert len(noisyrec.load_release("out").recommend(["sku-01"], k=3)) == 3
        assert "mine:Popular, is not part of noisyrec" in Path("out/card.html").read_text()


@pytest.mark.parametrize("model", ["Hybrid", "EASE", "iALS", "Trending"])
def test_our_models_pass_the_check_that_a_plug_in_must(release, monkeypatch, model):
    monkeypatch.setattr(training, "is_own", lambda name: True)
    if model in ("Hybrid", "Trending"):
        orders = pd.read_csv("orders.csv")
        orders.assign(day=1.3e9 + orders.index * 7919 % 300 * 86400).to_csv(
            "orders.csv", index=False
        )
        times = {"columns": LISTED["columns"] | {"time": "day"}, "time_format": "unix"}
        configure(LISTED | times, protocols=["temporal"])
    day = "--as-of 2012-01-08" * (model in ("Hybrid", "Trending"))
    assert "Would release" in release(f"--to o --first --model {model} --epsilon 8 --dry-run {day}")


@pytest.fixture
def timed(release):
    """Everyone bought sku-00 in January, sku-01 in October, and sku-02 from November on."""
    days = {
        "sku-00": ["01-03", "01-10", "01-17"],
        "sku-01": ["10-30"],
        "sku-02": ["11-01", "11-05"],
    }
    rows = [(item, f"2011-{day}") for item in days for day in days[item]] + [("new", "2011-12-01")]
    rows = [(f"person{user}", *row) for user in range(400) for row in rows]
    pd.DataFrame(rows, columns=["user", "item", "day"]).to_csv("orders.csv", index=False)
    source = LISTED | {"columns": LISTED["columns"] | {"time": "day"}, "time_format": "iso"}
    return source | {"repeats": True, "min_user_interactions": 0}


@pytest.mark.parametrize("model", ["Trending", "Hybrid"])
@pytest.mark.parametrize("protocol", ["temporal", "next-item"])
def test_rows_from_the_day_of_as_of_on_are_left_out(release, timed, protocol, model):
    configure(timed, protocols=[protocol])
    said = release(f"--to out --first --model {model} --epsilon 8 --as-of 2011-11-01")
    assert "Left out 1,200 of 2,800 rows, which are not from before 2011-11-01" in said
    served = noisyrec.load_release("out")
    assert "hardly any user" not in said
    assert served.recommend([], k=1)[0] in ("sku-00", "sku-01")
    assert "sku-01" in served.recommend(["sku-01"], k=100)
    assert "what people did before 2011-11-01 (UTC)" in Path("out/card.html").read_text()


@pytest.mark.parametrize("model", ["Trending", "Hybrid"])
def test_an_old_export_is_refused_unless_a_day_is_given(release, timed, model):
    configure(timed | {"drop": {"item": "new"}}, protocols=["temporal"])
    with Path("orders.csv").open("a") as file:
        file.write(f"person0,sku-00,{datetime.now(UTC).date()}\n")  # One stray date hides nothing.
    arguments = f"--to out --first --model {model} --epsilon 8"
    said = release(arguments)
    assert "Give the day on which the export was made as --as-of" in said
    assert "2011" not in said
    assert nothing_came_out()
    said = release(f"{arguments} --as-of 2012-06-01 --dry-run")
    assert re.search("(?s)Would release.*Warning: hardly any user", said)
    config = check_config(config_values(["config.yaml"]), [Path("config.yaml")])
    assert "--as-of" in obstacles(config, "shop", "temporal", model, 1)[0]


def test_an_old_export_only_gets_a_warning_where_nothing_is_charged(release, timed):
    configure(timed | {"drop": {"item": "new"}}, protocols=["temporal"])
    said = release("--to out --first --model History")
    assert re.search("(?s)Released.*Warning: hardly any user.*nothing as recent\\. ", said)
    assert "mere noise" not in said


def test_ages_are_counted_from_today_for_a_fresh_export(release, timed):
    configure(timed | {"drop": {"item": "new"}}, protocols=["temporal"])
    today = str(datetime.now(UTC).date())
    assert "Would release" in release("--to out --first --model Content --dry-run")  # No ages.
    with Path("orders.csv").open("a") as file:
        file.writelines(f"person{user},sku-09,{today}\n" for user in range(400))
    said = release("--to out --first --model Trending --epsilon 8")
    assert not re.search("hardly any user|not from before", said)
    assert card("out")["as_of"] >= today
    assert noisyrec.load_release("out").recommend([], k=1) == ["sku-09"]


def test_history_is_released_at_no_cost_and_an_early_day_is_refused(release, timed):
    configure(timed, protocols=["temporal"])
    assert "Give a later day" in release("--to out --first --model History --as-of 2011-01-03")
    assert "Released" in release("--to out --first --model History --as-of 2011-11-01")
    assert entries()[0]["rho"] == 0
    assert noisyrec.load_release("out").recommend(["sku-05", "sku-07"]) == ["sku-07", "sku-05"]
    configure(LISTED | {"min_user_interactions": 0})
    Path("items.csv").write_text("item,genre\nsku-00,a\nsku-01,a\nsku-02,a\nnew,a\n")
    assert "protocols: [temporal]" in release("--to b --model Trending --epsilon 1")
