"""`noisyrec init`, in this process."""

import re
import shlex
import sys
from pathlib import Path

import inprocess
import pandas as pd
import pytest
import yaml
from exports import ratings

import noisyrec
from noisyrec import cli
from noisyrec.cli.init.study import StudyProposal
from noisyrec.cost import DataSize

ROWS = ratings()
POPULARITY = {"models": ["Pop-B"], "mechanisms": ["one-bit"], "attacks": []}


@pytest.fixture
def init(folder, monkeypatch, capsys):
    def init(arguments):
        """What it prints, or its error."""
        Path("config.yaml").unlink(missing_ok=True)
        monkeypatch.setattr(sys, "argv", ["noisyrec", "init", *shlex.split(arguments)])
        try:
            cli.main()
        except SystemExit as error:
            return str(error)
        return capsys.readouterr().out

    return init


def written():
    return yaml.safe_load(Path("config.yaml").read_text(encoding="utf-8"))


def flags_in(message):
    return " ".join(re.findall(r"` \((--.*?)\)", message))


def test_a_clean_file_is_shown_as_read_and_gets_no_warning(init):
    ROWS.to_csv("shop.csv", index=False)
    shown = init("shop.csv")
    user, item, rating = ROWS.iloc[0]
    assert f"  user '{user}', item '{item}', rating {rating}\n" in shown
    for rating, size in ROWS["rating"].value_counts().items():
        assert re.search(rf"(?m)^ +{size}  {rating}  #+$", shown)
    assert re.search(rf"Heaviest items: '\d+' \({ROWS['item'].value_counts().max()}\)", shown)
    assert not re.search("Warning|unrated|--where|temporal", shown)


def test_each_advised_flag_leads_on_to_a_config_that_runs(init):
    rows = pd.DataFrame({"CustomerID": ROWS["user"], "StockCode": ROWS["item"], "Quantity": 1})
    rows = rows.assign(Action="buy, online", InvoiceDate="2024-03-01").astype(object)
    rows.loc[:4, "CustomerID"], rows.loc[5:7, "Quantity"], rows.loc[8:9, "Action"] = "", -1, "view"
    rows.to_csv("shop.csv", index=False)

    refused = init("shop.csv")
    assert not Path("config.yaml").exists()
    warned = init(f"shop.csv {flags_in(refused)}")
    assert re.search(r"198  'buy, online' +#+\n +2  'view'", warned)
    assert "temporal" not in warned  # One day is no timeline.
    shown = init(f"shop.csv {flags_in(refused)} {flags_in(warned)}")
    assert not re.search("Warning|Error", shown)
    account = inprocess.run("preprocess", **written() | POPULARITY).stored(
        "preprocess", "account.json"
    )
    counts = [account[key] for key in ("rows_without_user", "rows_not_selected", "interactions")]
    assert (counts, account["warning"]) == ([5, 5, 190], "")
    assert "190  kept" in shown


def test_files_without_headers(init):
    ROWS.assign(time=880_000_000 + ROWS["item"]).to_csv(
        "u.data", sep="\t", header=False, index=False
    )
    Path("u.user").write_text("".join(f"{n}|{20 + n}|{'FM'[n % 2]}|job\n" for n in range(1, 21)))
    arguments = "u.data --users u.user"
    for _ in range(2):
        arguments += f" {flags_in(init(arguments))}"
    shown = init(arguments)
    assert "Groups: age, gender.\n  age: '18-24' (4), '25-34' (10), '35-44' (6)\n" in shown
    assert "rating = '3', time = '4'" in shown


def test_naming_the_time_adds_the_split_by_time(init):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS.index % 10, "D")
    ROWS.assign(ordered=days.strftime("%d/%m/%Y")).to_csv("shop.csv", index=False)
    assert "(--time-format %d/%m/%Y)" in init("shop.csv")
    shown = init("shop.csv --time ordered --time-format %d/%m/%Y")
    assert "validation starts on 2024-01-09 and testing on 2024-01-10" in shown
    assert written()["protocols"] == ["temporal"]
    found = inprocess.run("preprocess", **written() | POPULARITY | {"protocols": ["temporal"]})
    assert found.stored("preprocess", "account.json")["test_from"] == "2024-01-10"


def test_a_ready_made_split_of_lists(init):
    Path("train.txt").write_text("1 1 2 3\n2 2 3 4 5\n")
    Path("test.txt").write_text("1 4\n2 1 9\n")
    shown = init("train.txt --test test.txt --layout lists")
    assert "Training lacks 0 of the test rows' users and 1 of their items" in shown
    found = inprocess.run("preprocess", **written() | POPULARITY)
    assert found.stored("preprocess", "account.json")["test_rows"] == 3


def test_the_study_has_local_distributed_and_central_dp_with_attacks(init):
    ROWS.to_csv("shop.csv", index=False)
    assert "Left out: the attack on attributes" in init("shop.csv")
    Path("users.csv").write_text(
        "user,gender\n" + "".join(f"{n},{'FM'[n % 2]}\n" for n in range(21))
    )
    assert "Left out" not in init("shop.csv --users users.csv")
    plan = inprocess.plan(**written())
    assert not plan.notices
    settings = {job.spec.privacy for job in plan.jobs("train")}
    assert {(one.guarantee.trust, one.unit) for one in settings if one.guarantee} == {
        ("local", "interaction"),
        ("central", "interaction"),
        ("central", "user"),
        ("distributed", "user"),
    }
    attacks = {job.label.split()[1] for job in plan.jobs("attack")}
    assert attacks == {"attribute", "interaction", "relink"}


@pytest.mark.parametrize(
    ("size", "gigabytes", "local", "ease_items", "test_users"),
    [
        (DataSize(6_038, 3_533, 575_281), 8, 4, None, None),
        (DataSize(6_038, 3_533, 575_281), 1, 4, 2_886, None),
        (DataSize(138_000, 27_000, 10_000_000), 8, 8, 4_000, 5_000),
        (DataSize(10**6, 10**6, 10**8), 512, 13, 4_000, 5_000),
    ],
)
def test_the_study_is_cut_to_the_data_and_the_machine(
    size, gigabytes, local, ease_items, test_users
):
    study = StudyProposal(size, gigabytes, has_attributes=True)
    config, notes = yaml.safe_load("\n".join(study.config_lines())), "\n".join(study.notes())
    assert config["mechanisms"][-1]["randomized-response"]["epsilons"] == [local]
    assert config.get("hyperparameters", {}).get("EASE", {}).get("max_items") == ease_items
    assert "Hybrid" in config["models"]  # It knows all items, whatever EASE keeps.
    assert len(config["seeds"]) == (3 if test_users else 5)
    assert config.get("holdout", {}).get("test_users") == test_users
    assert ("Randomized response runs at" in notes) == (local > 4)
    assert ("EASE learns only" in notes, "a sample" in notes) == (
        bool(ease_items),
        bool(test_users),
    )


@pytest.mark.parametrize(
    ("size", "time"),
    [
        (DataSize(40, 60, 900), "2 minutes"),
        (DataSize(6_038, 3_533, 575_281), "5 minutes"),
        (DataSize(138_000, 27_000, 10_000_000), "20 minutes"),
        (DataSize(10**6, 10**6, 10**8), "6 hours"),
    ],
)
def test_it_says_roughly_how_long_the_study_takes(size, time):
    study = StudyProposal(size, 64, has_attributes=True)
    assert f"It takes roughly {time} on 2 cores" in "\n".join(study.notes())


def test_public_columns_are_suggested_and_the_config_can_be_released(init, monkeypatch):
    ROWS.to_csv("shop.csv", index=False)
    ids = sorted(set(ROWS["item"]))
    items = {"item": ids, "brand": [f"make {one % 3}" for one in ids], "avg_rating": ids}
    pd.DataFrame(items).to_csv("items.csv", index=False)
    shown = init("shop.csv --items items.csv")
    assert "Only public columns may be used" in shown
    assert re.search(r"Not used: .*avg_rating", shown)
    assert written()["sources"]["shop"]["features"] == {"brand": "category"}
    assert "Content" in written()["models"]
    release = "noisyrec release --to out --model Hybrid --epsilon 1"
    monkeypatch.setattr(sys, "argv", release.split())
    cli.main()
    assert noisyrec.load_release("out").items == sorted(map(str, ids))
