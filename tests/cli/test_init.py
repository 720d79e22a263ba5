"""`noisyrec init`, in this process."""

import re
from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pytest
import yaml
from exports import flags_in, init, ratings, strictly, written, written_source

from noisyrec.cli.init.study import StudyProposal, threshold_for
from noisyrec.cli.init.timeline import period_of
from noisyrec.config.release import Allowance
from noisyrec.cost import DataSize

ROWS = ratings()
POPULARITY = {"models": ["Pop-B"], "mechanisms": ["one-bit"], "attacks": []}


pytestmark = pytest.mark.usefixtures("folder")


def test_a_clean_file_is_shown_as_read_and_gets_no_warning():
    ROWS.to_csv("shop.csv", index=False)
    shown = init("shop.csv")
    user, item, rating = ROWS.iloc[0]
    assert f"  user '{user}', item '{item}', rating {rating}\n" in shown
    for rating, size in ROWS["rating"].value_counts().items():
        assert re.search(rf"(?m)^ +{size}  {rating}  #+$", shown)
    assert re.search(rf"Heaviest items: '\d+' \({ROWS['item'].value_counts().max()}\)", shown)
    assert not re.search("Warning|unrated|--where|temporal", shown)


def test_each_advised_flag_leads_on_to_a_config_that_runs():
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
        "preprocess", "row_counts.json"
    )
    counts = [account[key] for key in ("rows_without_user", "rows_not_selected", "interactions")]
    assert (counts, account["warning"]) == ([5, 5, 190], "")
    assert "190  kept" in shown


def test_files_without_headers():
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


def test_naming_the_time_adds_the_split_by_time():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS.index % 10, "D")
    ROWS.assign(ordered=days.strftime("%d/%m/%Y")).to_csv("shop.csv", index=False)
    assert "(--time-format %d/%m/%Y)" in init("shop.csv")
    shown = init("shop.csv --time ordered --time-format %d/%m/%Y")
    assert "validation starts on 2024-01-09 and testing on 2024-01-10" in shown
    assert written()["protocols"] == ["temporal"]
    found = inprocess.run("preprocess", **written() | POPULARITY | {"protocols": ["temporal"]})
    assert found.stored("preprocess", "row_counts.json")["test_from"] == "2024-01-10"


def test_a_ready_made_split_of_lists():
    Path("train.txt").write_text("1 1 2 3\n2 2 3 4 5\n")
    Path("test.txt").write_text("1 4\n2 1 9\n")
    shown = init("train.txt --test test.txt --layout lists")
    assert "Training lacks 0 of the test rows' users and 1 of their items" in shown
    found = inprocess.run("preprocess", **written() | POPULARITY)
    assert found.stored("preprocess", "row_counts.json")["test_rows"] == 3


def test_the_study_has_local_distributed_and_central_dp_with_attacks():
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


@pytest.mark.parametrize(("rows", "models"), [(900_000, 4), (3_000_000, 2)])
def test_a_large_study_by_time_is_lean_and_plans_without_a_notice(rows, models):
    ROWS.assign(date=START + 86_400 * 5 * STEP, item=STEP % 6).to_csv("shop.csv", index=False)
    init("shop.csv")
    study = StudyProposal(DataSize(90_000, 46_000, rows), 8, "temporal")
    config = {key: written()[key] for key in ("datasets", "sources")}
    config |= yaml.safe_load("\n".join(study.config_lines()))
    assert (len(config["models"]), config["temporal"]) == (models, {"test_users": 5_000})
    assert ("leaves out EASE" in "\n".join(study.notes())) == (models == 2)
    assert not inprocess.plan(**config).notices


@pytest.mark.parametrize(
    ("n_rows", "fresh", "share"),
    [(200_000, 1.0, 0.1), (200_000, 0.1, 0.03), (200_000, 0.001, 0.1), (20_000, 0.1, 0.1)],
)
def test_periods_are_short_where_that_keeps_most_of_their_items_known(n_rows, fresh, share):
    # An item is had for `fresh` of the time, so share / (2 fresh) of a period's rows are new.
    random = np.random.default_rng(0)
    times = random.random(n_rows)
    items = ((times + 1 - fresh * random.random(n_rows)) * 500).astype(int)
    assert period_of((times * 1e13).astype(int), items) == share


def test_short_periods_are_written_and_explained(monkeypatch):
    ROWS.assign(date=START + 86_400 * 5 * STEP, item=STEP % 6).to_csv("shop.csv", index=False)
    monkeypatch.setattr("noisyrec.cli.init.start.period_of", lambda times, items: 0.05)
    assert "Each period has only 5% of the rows" in init("shop.csv")
    assert written()["temporal"] == {"valid": 0.05, "test": 0.05}


def test_it_asks_about_the_catalogue_and_plans_twelve_releases():
    ROWS.to_csv("shop.csv", index=False)
    ROWS[["item"]].drop_duplicates().to_csv("items.csv", index=False)
    shown = init("shop.csv --items items.csv")
    assert "is the items file public?" in shown
    assert "plans 12 releases" in shown
    assert shown.endswith("Next: noisyrec run\n")
    assert written()["release"] == {"planned": 12}
    assert Allowance.of(written()).each_epsilon in written()["epsilons"]
    assert "public?" not in init("shop.csv --items items.csv --public-catalogue no")
    assert written()["release"]["public_catalogue"] is False


@pytest.mark.parametrize(
    ("scale", "threshold"),
    [
        ([1, 2, 3, 4, 5], 4),
        ([1, 1, 1, 2, 5], 4),
        ([4, 5, 5, 5, 5], 4),
        ([0.5, 2, 3.5, 4, 5], 4),
        ([0, 0, 5, 8, 10], 7),
        ([0, 0, 0, 1, 1], 1),
        ([0.1, 0.3, 0.5, 0.8, 0.9], 0.7),
        ([-9.5, -3, 0, 4, 9.9], 2),
        ([10, 50, 400, 900, 2000], "none"),
    ],
)
def test_the_threshold_follows_the_scale_and_not_the_mean(scale, threshold):
    assert threshold_for("ratings", np.array(scale * 20, float)) == threshold


STEP = np.tile(np.arange(10), 20)
START = 1_700_000_000 + 86_400 * ROWS["user"]


@pytest.mark.parametrize(
    ("columns", "protocol", "clock", "repeats"),
    [
        ({"date": START + 86_400 * 5 * STEP}, "temporal", {"time": "date"}, False),
        ({"seen": START + 86_400 * 5 * STEP, "item": STEP % 6}, "temporal", {"time": "seen"}, True),
        ({"timestamp": START + 60 * STEP}, "next-item", {"time": "timestamp"}, False),
        # Most of a shop's rows are of a first basket, which has no order.
        ({"time": START + 86_400 * 9 * (STEP > 7)}, "temporal", {"time": "time"}, False),
        ({"position": STEP}, "next-item", {"order": "position"}, False),
        ({"position": STEP % 3}, "holdout", {}, False),
        ({"timestamp": 0}, "holdout", {}, False),
        ({"time": 17 * STEP}, "holdout", {}, False),
        ({"signed_up": START}, "holdout", {}, False),
        ({"published": 1_700_000_000 + 86_400 * ROWS["item"]}, "holdout", {}, False),
    ],
)
def test_the_protocol_suits_how_users_behave(columns, protocol, clock, repeats):
    ROWS.assign(**columns).to_csv("shop.csv", index=False)
    shown, source = init("shop.csv"), written_source()
    assert f"Protocol: {protocol}, " in shown
    assert "no effect" not in shown
    assert (written()["protocols"], source.get("repeats", False)) == ([protocol], repeats)
    assert source["columns"] == {"user": "user", "item": "item", "rating": "rating"} | clock
    assert len(strictly(source, timed=bool(clock))[0].rows) == len(ROWS)


def test_times_that_cannot_be_read_stop_nothing_unless_they_were_asked_for():
    ROWS.assign(date=(START + 86_400 * STEP).astype(str).mask(STEP == 3, "")).to_csv("shop.csv")
    warned = init("shop.csv")
    assert "'date' is not used as the time" in warned
    assert written()["protocols"] == ["holdout"]
    assert "Protocol: temporal" in init(f"shop.csv {flags_in(warned)}")
    assert "Protocol: holdout" in init(f"shop.csv {flags_in(warned)} --no-time")
    assert "Wrote" not in init("shop.csv --time date")
