"""Times, and the split by them."""

from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from exports import advice_in, read
from hypothesis import given
from hypothesis import strategies as st
from samples import real_data

from noisyrec.data.reading.times import NO_TIME, guess_time_format, parse_times
from noisyrec.data.splits.row_counts import CAUSES
from noisyrec.data.splits.split import Split
from noisyrec.data.splits.temporal import find_cuts
from noisyrec.errors import UserError
from noisyrec.models.scores import load_scorers
from noisyrec.privacy.checks.replay import _digest

MOMENTS = pd.to_datetime(["2024-03-04 00:00", "2024-01-31 17:05", "1999-12-02 09:30"])
CUTS = {"valid": "2024-03-01", "test": "2024-04-01"}


def micros(moments):
    return list(moments.as_unit("us").asi8)


def times_of(texts, time_format=None):
    return parse_times(pa.array(texts), time_format or guess_time_format(pa.array(texts)))


def history(seed=0, start="2024-01-01", days=120, users=30, items=40, measure="rating"):
    random = np.random.default_rng(seed)
    size = 10 * days
    return pd.DataFrame(
        {
            "user": random.integers(users, size=size),
            "item": random.integers(items, size=size),
            measure: random.integers(1, 6, size),
            "date": pd.Timestamp(start) + pd.to_timedelta(random.integers(days, size=size), "D"),
        }
    )


def run(rows, until="preprocess", temporal=CUTS, source=(), **study):
    rows.to_csv("rows.csv", index=False)
    sources = {"a": {"path": "rows.csv", "min_user_interactions": 12} | dict(source)}
    study = {"datasets": ["a"], "models": ["Pop-B"], "protocols": ["temporal"]} | study
    return inprocess.run(until, temporal=temporal, sources=sources, **study)


@pytest.mark.parametrize(
    "texts",
    [
        [str(time // 10**6) for time in micros(MOMENTS)],
        [f"{time // 10**3}.0" for time in micros(MOMENTS)],
        [str(time) for time in micros(MOMENTS)],
        ["2024-03-04", "2024-01-31T18:05:00+01:00", "1999-12-02T09:30:00.000Z"],
        ["04/03/2024", "31/01/2024 17:05", "02/12/1999 09:30:00"],
        ["3/4/2024", "1/31/2024 5:05 PM", "12/2/1999 9:30"],
        ["45355", "45322.711806", "36496.395833"],
        *(list(MOMENTS.strftime(f"{day} %H:%M")) for day in ("%d.%m.%Y", "%d %b %Y", "%Y/%m/%d")),
        *(list(MOMENTS.strftime(f"%Y%m%d{clock}")) for clock in ("%H%M%S", "%H%M")),
    ],
)
def test_spellings_of_a_time(texts):
    found = times_of([*texts * 10, "soon"])
    assert [*found[:3], found[-1]] == [*micros(MOMENTS), NO_TIME]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2019", "2019-01-01"),
        ("2019.0", "2019-01-01"),
        ("202401", "2024-01-01"),
        ("20240131", "2024-01-31"),
        ("2024013117", "2024-01-31 17:00"),
        ("1900000000", "2030-03-17 17:46:40"),
    ],
)
def test_a_date_without_marks_is_told_from_a_unix_time(text, moment):
    assert times_of([text]) == micros(pd.to_datetime([moment]))


def test_a_counter_that_passes_through_the_years_is_no_date():
    assert guess_time_format(pa.array(map(str, range(1000, 3000)))) == "unix"


def test_an_ambiguous_date_asks_for_its_format(folder):
    text = "user,item,date\na,1,03/04/2024\na,2,03/05/2024 10:00\n"
    with pytest.raises(UserError, match="'03/04/2024' could have the day or the month") as error:
        read(text, timed=True)
    assert advice_in(error.value) == {"time_format": "%m/%d/%Y"}
    for spelling, first in (("%d/%m/%Y", "2024-04-03"), ("%m/%d/%Y", "2024-03-04")):
        assert read(timed=True, time_format=spelling).times[0] == pd.Timestamp(first).value // 1000
    assert read().times is None
    for dates, message in (
        (("13/04/2024", "14/04/2024", "04/15/2024"), "the day or the month"),
        (("03/04/24", "13/04/24"), "line 2 has the time '03/04/24'.* `time_format`"),
        (("2024-03-04", ""), r'line 3 has no time.*`drop: \{time: \[""\]\}`'),
    ):
        with pytest.raises(UserError, match=message):
            read("user,item,date\n" + "".join(f"a,1,{date}\n" for date in dates), timed=True)
    assert len(read(timed=True, drop={"time": [""]}).rows) == 1


@given(st.lists(st.integers(0, 20), min_size=3, unique=True), st.lists(st.integers(0, 20)))
def test_a_share_cuts_at_the_nearest_change_of_time(distinct, repeats):
    times = np.array(distinct + repeats)
    valid, test = find_cuts(times, 0.2, 0.3)
    assert times.min() < valid < test <= times.max()
    misses = {time: abs((times >= time).mean() - 0.3) for time in np.unique(times)[2:]}
    assert misses[test] == pytest.approx(min(misses.values()))


BY_HAND = """user item rating date
    a x 5 2024-01-01
    a y 1 2024-02-29T23:59:59
    b y 4 2024-01-01
    b z 2 2024-01-01
    b w 3 2024-01-01
    c x 3 2024-01-01
    a w 3 2024-03-01
    c w 4 2024-03-30
    b x 5 2024-04-01
    a x 4 2024-04-01
    a z 5 2024-04-01
    b v 5 2024-04-01
    b u 1 2024-04-01
    c y 5 2024-04-01
    d x 5 2024-04-01"""


def by_hand(until="preprocess", temporal=(), source=(), **study):
    header, *rows = map(str.split, BY_HAND.splitlines())
    source = {"min_user_interactions": 2} | dict(source)
    return run(pd.DataFrame(rows, columns=header), until, CUTS | dict(temporal), source, **study)


def ages_in(stage):
    names = stage.index
    return {
        names.users[user].as_py() + names.items[item].as_py(): age
        for user, item, age in zip(*stage.histories.events(), strict=True)
    }


def test_the_parts_by_hand(folder):
    found = by_hand()
    split, account = (
        found.stored("preprocess", name) for name in ("split.parquet", "row_counts.json")
    )
    # c has two rows only by the second cut, and so joins the second training.
    assert {part: set(rows.user + rows.item) for part, rows in split.groupby("part")} == {
        "train": {"ax", "by", "bw"},
        "valid": {"aw", "cx", "cw"},
        "test": {"bx", "az", "bv", "cy"},
    }
    assert account["threshold"] == 3  # Of the first six rows.
    assert {cause: account[cause] for cause in CAUSES if account[cause]} == {
        "rows_in_earlier_part": 1,
        "rows_of_new_users": 1,
        "rows_below_threshold": 3,
    }
    assert (account["unseen_test_users"], account["unseen_test_items"]) == (1, 2)
    assert "50.0% of those rows. No model can list them" in account["warning"]
    data = Split(folder / found.plan.jobs("preprocess")[0].folder)
    assert ages_in(data.stage("valid")) == {"ax": 60, "by": 60, "bw": 60}
    assert ages_in(data.stage("test")) == {
        "ax": 91,
        "by": 91,
        "bw": 91,
        "cx": 91,
        "aw": 31,
        "cw": 2,
    }
    assert data.stage("valid").targets.nnz == 1


@pytest.mark.parametrize(
    ("temporal", "source", "recalls"),
    [
        ({}, {}, {"a": 0, "b": 1 / 2, "c": 1}),
        ({"new_items": False}, {}, {"b": 1, "c": 1}),
        ({}, {"repeats": True}, {"a": 1 / 2, "b": 1 / 2, "c": 1}),
    ],
)
def test_new_items_are_misses_and_repeats_count_on_request(folder, temporal, source, recalls):
    users = by_hand("evaluate", temporal, source, models=["Pop-B"]).stored(
        "evaluate", "per_user.parquet"
    )
    assert dict(zip(users["user"], users["recall"], strict=True)) == recalls


def models_of(rows, cuts=CUTS, repeats=True):
    """Each stage's pickled models: of every kind of training, and of every kind of privacy."""
    mechanisms = [
        {"randomized-response": {"models": ["EASE"]}},
        {"central-user": {"models": ["Trending", "Hybrid"]}},
    ]
    study = {"models": ["EASE", "ENMF"], "mechanisms": mechanisms, "epsilons": [2]}
    source = {"min_item_interactions": 9, "min_user_interactions": 11, "repeats": repeats}
    found = run(rows, "train", cuts, source, **study, training={"epochs": 3})
    scorers = [load_scorers(Path(job.folder)) for job in found.plan.jobs("train")]
    assert len(scorers) >= 7
    return {name: [_digest(one[name]) for one in scorers] for name in ("valid", "test")}


def with_other_rows_from(day, rows, measure="rating"):
    future = history(1, day, 300, users=50, items=90, measure=measure)
    future[measure] *= 3
    return pd.concat([future, rows[rows["date"] < day]])


@pytest.mark.parametrize(
    ("measure", "cuts", "repeats"),
    [("rating", CUTS, True), ("plays", CUTS | {"valid": 0.25}, False)],
    ids=["dates", "mixed"],
)
def test_rows_after_the_last_cut_change_no_model(folder, measure, cuts, repeats):
    rows = history(measure=measure)
    changed = with_other_rows_from(CUTS["test"], rows, measure)
    assert models_of(rows, cuts, repeats) == models_of(changed, cuts, repeats)


def test_rows_after_the_first_cut_change_only_the_second_training(folder):
    def scores(rows):
        found = run(rows, "train", models=["Trending", "Hybrid"], source={"repeats": True})
        scorers = [load_scorers(Path(job.folder)) for job in found.plan.jobs("train")]
        return {name: [_digest(one[name]) for one in scorers] for name in ("valid", "test")}

    before, after = scores(history()), scores(with_other_rows_from(CUTS["valid"], history()))
    assert before["valid"] == after["valid"]
    assert set(before["test"]).isdisjoint(after["test"])


@pytest.mark.parametrize("protocol", ["temporal", "next-item"])
def test_the_order_of_the_lines_changes_nothing(folder, protocol):
    def results(rows):
        found = run(rows, "recommend", source={"repeats": True}, protocols=[protocol], **study)
        lists = [
            found.stored("recommend", "recommendations.parquet", at)
            for at in range(len(found.plan.jobs("recommend")))
        ]
        return [table.to_dict() for table in (found.stored("preprocess", "split.parquet"), *lists)]

    study = {"models": ["Hybrid", "History", "Trending"], "mechanisms": ["central-user"]}
    study["epsilons"], rows = [5], history()
    assert results(rows) == results(rows.sample(frac=1, random_state=0))


def test_the_second_training_repeats_the_first_ones_choices(folder):
    (folder / "mine.py").write_text(CHOOSING)
    found = run(history(), "train", models=["mine:Chooses", "mine:Stops"], training={"epochs": 9})
    chooses, stops = (load_scorers(Path(job.folder)) for job in found.plan.jobs("train")[:2])
    assert chooses["valid"].name == chooses["test"].name == "second"
    assert stops["valid"].model.epochs == stops["test"].model.epochs == 4
    assert chooses["valid"].rows < chooses["test"].rows == stops["test"].model.rows


# Each finds validation rows only with one choice, since otherwise it can score no item.
CHOOSING = """
import numpy as np
import noisyrec

class Scorer:
    def __init__(self, name, rows):
        self.name, self.rows, self.items = name, rows.nnz, rows.shape[1]

    def scores(self, users):
        return np.full((len(users), self.items), 0 if self.name == "second" else -np.inf)

class Chooses(noisyrec.Model):
    def __init__(self, rows, random):
        self.rows = rows

    def alternatives(self):
        return (({}, Scorer(name, self.rows)) for name in ("first", "second", "third"))

class Stops(noisyrec.EpochModel):
    def __init__(self, rows, random):
        self.epochs, self.rows, self.items = 0, rows.nnz, rows.shape[1]

    def train_epoch(self):
        self.epochs += 1
        return 0.0

    def scores(self, users):
        return np.full((len(users), self.items), 0 if self.epochs == 4 else -np.inf)
"""


def test_shares_follow_the_timeline_and_reach_the_results(folder):
    rows = history().drop_duplicates(["user", "item"])
    found = run(rows, "aggregate", {}, {"threshold": "none", "min_user_interactions": 0})
    [account] = found.table("datasets").to_dict("records")
    split = found.files("split")[0].astype({"user": int, "item": int}).merge(rows)
    spans = split.groupby("part")["date"].agg(["min", "max"]).loc[["train", "valid", "test"]]
    assert (spans["max"][:2].to_numpy() < spans["min"][1:].to_numpy()).all()
    assert pd.Timestamp(account["test_from"]) == spans["min"]["test"]
    assert account["test_rows"] / len(rows) == pytest.approx(0.1, abs=0.01)
    assert account["rows_read"] == len(split) + sum(account[cause] for cause in CAUSES)
    assert 0 < found.value("recall", model="Trending") < 1


@pytest.mark.parametrize(
    ("rows", "cuts", "message"),
    [
        (history().assign(date=0), {}, "every row has the time 0"),
        (history().drop(columns="date"), {}, "a split by time needs times: no column is the time"),
        (history(), {"test": "2025-01-01"}, "the times run from 2024-01-01 to 2024-04-29"),
        (history(), CUTS | {"valid": "2024-01-02"}, "before 2024-01-02: `min_user_interactions"),
        (history(), CUTS | {"valid": "2024-05-01"}, "should come before"),
        (history(), {"test": "03/04/2024"}, "a share below 1, or a date such as"),
    ],
)
def test_a_timeline_that_cannot_be_cut_is_refused_with_the_cause(folder, rows, cuts, message):
    with pytest.raises(UserError, match=message):
        run(rows, temporal=cuts)


def test_ml_100k_has_times_and_no_published_counts_to_miss(folder):
    study = {"datasets": ["ml-100k"], "models": ["Pop-B"], "protocols": ["temporal"]}
    account = inprocess.run("preprocess", **study).stored("preprocess", "row_counts.json")
    assert "published" not in account["warning"]
    times = pd.read_csv(real_data("ml-100k") / "u.data", sep="\t", header=None)[3]
    assert (times >= pd.Timestamp(account["test_from"]).timestamp()).mean() == pytest.approx(
        0.1, 1e-3
    )


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        *((f"2023-07-15 14:00:00{zone}", None) for zone in (" +0200", " +02:00", "+02", " CEST")),
        *((f"2023-07-15 14:00 {zone}", None) for zone in ("GMT+2", "+0200 CEST", "Europe/Berlin")),
        ("2023-07-15T12:00:00.000Z", None),
        ("2023-07-15 17:30 +0530", None),
        ("2023-07-15 13:00 CET", None),
        ("Jul 15, 2023 5:00:00 AM PDT", None),
        ("15/07/2023 08:30 -03:30", None),
        ("Sat, 15 Jul 2023 14:00:00 +0200", None),
        ("Sat Jul 15 14:00:00 +0200 2023", None),
        ("Sat Jul 15 2023 14:00:00 GMT+0200 (Central European Summer Time)", None),
        ("15/07/23 14:00 +0200", "%d/%m/%y %H:%M %z"),
        ("15/07/23 14:00 +0200", "%d/%m/%y"),
        ("15/07/23 14:00 Europe/Berlin", "%d/%m/%y %H:%M %Z"),
        ("15.07.23 12:00 Uhr", "%d.%m.%y %H:%M Uhr"),
        ("2023-07-15T12:00:00Z", "%Y-%m-%dT%H:%M:%SZ"),
        ("2023-07-15 12:00 UTC", "%Y-%m-%d %H:%M UTC"),
    ],
)
def test_spellings_of_a_zone(text, time_format):
    assert times_of([text], time_format) == micros(pd.to_datetime(["2023-07-15 12:00"]))


@pytest.mark.parametrize("zone", ["BST", "ist", "CST", "PST", "ET"])
@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H:%M %Z"])
def test_a_zone_with_several_meanings_has_to_be_given(folder, zone, time_format):
    text = f"user,item,date\na,1,2023-07-15 12:00 {zone}\na,2,2023-07-15 11:00 GMT\n"
    with pytest.raises(UserError, match="has several meanings") as error:
        read(text, timed=True, time_format=time_format)
    assert advice_in(error.value) == {"zones": {zone.upper(): "HOURS"}}
    times = read(timed=True, time_format=time_format, zones={zone: 1}).times
    assert set(times) == {*micros(pd.to_datetime(["2023-07-15 11:00"]))}
