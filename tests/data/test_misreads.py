"""Files that can be read, and mean something else: their warnings, and the keys that mend them."""

import re

import inprocess
import numpy as np
import pandas as pd
import pytest
from exports import advice_in, ratings, read, triples
from samples import orders

from noisyrec.errors import UserError

pytestmark = pytest.mark.usefixtures("folder")

ROWS = ratings()
EVENTS = ROWS[["user", "item"]]
THIRD = ROWS.index % 3 == 0


def account(**source):
    source = {"min_user_interactions": 1} | source
    found = inprocess.run("preprocess", datasets=["a"], models=["Pop-B"], sources={"a": source})
    return found.stored("preprocess", "row_counts.json")


def rated(values):
    return ROWS.assign(rating=values)


def third(rows, column, value):
    return rows.assign(**{column: rows[column].astype(object).mask(THIRD, value)})


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (third(rated(np.maximum(ROWS["rating"] * 2, ROWS.index % 11)), "rating", 0), "unrated"),
        (third(ROWS, "rating", 0), "unrated"),
        (third(ROWS, "rating", -1), "unrated"),
        (third(rated(np.linspace(-10, 10, 200).round(2)), "rating", 99.0), "unrated"),
        (third(ROWS, "rating", -999), "unrated"),
        (third(ROWS, "user", "NULL"), "without_user"),
        (third(ROWS, "user", "anonymous"), "without_user"),
        (third(ROWS, "user", 0), "without_user"),
        (third(ROWS, "item", "\\N"), "without_item"),
        (third(EVENTS.assign(event="purchase"), "event", "view"), "not_selected"),
        (third(EVENTS.assign(what="buy"), "what", "pv"), "not_selected"),
        (third(EVENTS.assign(is_click=1), "is_click", 0), "not_selected"),
        (third(EVENTS.assign(Quantity=2), "Quantity", -1), "not_selected"),
    ],
    ids="0-of-10 0-of-5 -1 99 -999 NULL anonymous user-0 item event unnamed clicks returns".split(),
)
def test_a_warnings_advice_drops_and_counts_just_the_rows_in_doubt(rows, cause):
    [warning] = read(rows).warnings
    data = read(**advice_in(warning))
    assert triples(data) == triples(rows[~THIRD])
    assert (data.dropped, data.warnings) == ({f"rows_{cause}": 67}, [])


@pytest.mark.parametrize(
    "rows",
    [
        orders(),
        rated(ROWS["rating"] - 1),
        rated(ROWS.index % 11),
        rated(ROWS["rating"] % 3 - 1),
        rated(ROWS["rating"] - 3),
        rated(ROWS.index % 100),
        rated(ROWS.index % 9 + 1),
        rated(np.repeat(range(5), [80, 50, 35, 20, 15])),
        ROWS.assign(type=["TV", "Movie"] * 100, user=ROWS["user"] - 1),
        EVENTS.assign(event="view", timestamp=ROWS.index, weekday=ROWS.index % 7, country="DE"),
        EVENTS.assign(label=["Sony", "EMI"] * 100, quantity=ROWS["rating"]),
    ],
)
def test_a_clean_file_gets_no_warning(rows):
    assert read(rows).warnings == []


def test_a_second_header_and_thumbs_lead_to_the_right_rows():
    [warning] = read(EVENTS.to_csv(index=False) * 2).warnings
    assert len(read(**advice_in(warning)).rows) == 400
    with pytest.raises(UserError, match="kinds of event") as error:
        read(rated(np.where(THIRD, "dislike", "like")))
    assert triples(read(**advice_in(error.value))) == triples(EVENTS[~THIRD])


def test_a_warning_can_be_declined():
    assert read(third(ROWS, "rating", 0), unrated=[]).warnings == []
    assert read(third(ROWS, "user", "NULL"), drop={"user": []}).warnings == []


def test_a_rating_under_another_name_is_pointed_out():
    [warning] = read(ROWS.rename(columns={"rating": "Bewertung"})).warnings
    assert triples(read(**advice_in(warning))) == triples(ROWS)
    assert read(feedback="events").warnings == []


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ((ROWS["item"] * 1e6 + 9.78e12).map("{:.5E}".format), "a spreadsheet has rounded the ids"),
        (ROWS["item"].astype(str) + np.where(THIRD, ".0", ""), "spelled in two ways"),
        (np.where(THIRD, "caf\u00e9", "cafe\u0301"), "spelled in two ways"),
        (ROWS["item"].astype(str) + np.where(THIRD, ":1", ":4.5"), "end in what looks like"),
    ],
)
def test_damaged_ids_are_named(items, cause):
    [warning] = read(ROWS.assign(item=items)).warnings
    assert cause in warning


def test_one_refusal_names_guests_returns_and_missing_counts():
    rows = EVENTS.assign(count=2).astype(object)
    rows.loc[:4, "user"], rows.loc[5:7, "count"], rows.loc[8:9, "count"] = "", -1, "n/a"
    with pytest.raises(
        UserError, match=r"line 2 has no user \(5 such rows\); line 10 has"
    ) as error:
        read(rows, drop={"item": [99]})
    advice = advice_in(error.value)
    assert advice == {"drop": {"item": ["99"], "user": [""], "count": ["<0"]}, "unrated": ["n/a"]}
    data = read(**advice)
    assert data.dropped == {
        "rows_without_user": 5,
        "rows_without_item": 0,
        "rows_with_dropped_value": 3,
        "rows_unrated": 2,
    }
    assert data.warnings == ["'99' under `drop` has no effect: no row holds it."]


def test_values_match_as_numbers_and_in_any_case_but_ids_match_exactly():
    text = "user;item;rating;ok\n7;a;0,0;True\n007;a;1;TRUE\n7;A;2;true\n7;a;3;true\n7;b;4;no\n"
    data = read(text, unrated=0, where={"OK": [True]}, drop={"user": ["007"], "item": ["A"]})
    assert triples(data) == {("7", "a", 3): 1}
    assert "Did you mean 'true'?" in read(where={"ok": ["no", "Treu"]}).warnings[0]
    for source, message in (
        ({"where": {"ok": ["yes"]}}, "`where` leaves no rows. 'ok' holds 'true', "),
        ({"where": {"okay": ["no"]}}, "names no column, but 'okay'"),
        ({"drop": {"user": [None]}}, 'Write "NULL"'),
    ):
        with pytest.raises(UserError, match=message):
            read(**source)


def test_a_run_has_the_warnings_in_its_account_and_on_the_terminal(caplog):
    rows = third(third(ROWS, "rating", 0), "user", "NULL")
    rows.to_csv("rows.csv", index=False)
    warnings = account(path="rows.csv")["warning"].splitlines()
    assert len(warnings) == 2
    assert warnings == read().warnings == [one.message for one in caplog.records][-2:]
    mended, kept = account(path="rows.csv", unrated=[0]), ROWS["rating"][~THIRD]
    assert (mended["rows_read"], mended["rows_unrated"]) == (200, 67)
    assert re.fullmatch(r"10 of the 21 users are left out .*", mended["warning"])
    assert mended["threshold"] == pytest.approx(kept.mean())
    assert mended["interactions"] == (kept >= kept.mean()).sum()


def test_an_attribute_files_warnings_reach_the_results():
    ROWS.to_csv("rows.csv", index=False)
    pd.DataFrame({"user": range(1, 21), "age": [999] + [30] * 19}).to_csv("users.csv", index=False)
    source = {"path": "rows.csv", "users": "users.csv", "min_user_interactions": 1}
    found = inprocess.run(datasets=["a"], models=["Pop-B"], sources={"a": source})
    assert "1 of 20 users have an age that cannot be" in found.table("datasets")["warning"].item()


def test_recboles_label_says_which_rows_are_positives():
    rows = rated(1 * ~THIRD).set_axis(["user_id:token", "item_id:token", "label:float"], axis=1)
    rows.to_csv("a.inter", sep="\t", index=False)
    assert account(path="a.inter")["interactions"] == 133
    assert advice_in(account(path="a.inter", threshold="none")["warning"]) == {"threshold": 1}


@pytest.mark.parametrize(
    ("column", "spelling", "message"),
    [
        ("item", "{}.0", r"test.csv has items such as '(\d+)\.0', where train.csv has '\1'"),
        ("user", "{:04}", "test.csv has users such as '0001', where train.csv has '1'"),
        ("item", "B{}", r"test.csv has items such as 'B\d+', where train.csv has '\d+'"),
    ],
)
def test_a_ready_made_split_whose_ids_are_spelled_apart_is_refused(column, spelling, message):
    ROWS[~THIRD].to_csv("train.csv", index=False)
    ROWS.assign(**{column: ROWS[column].map(spelling.format)})[THIRD].to_csv("test.csv")
    with pytest.raises(UserError, match=message):
        account(train="train.csv", test="test.csv")


def test_a_ready_made_split_reports_what_training_lacks():
    ROWS[~THIRD].to_csv("train.csv", index=False)
    new = pd.DataFrame({"user": [77, 1, 1], "item": [ROWS["item"][1], 88, 99], "rating": 5})
    pd.concat([ROWS[THIRD], new]).to_csv("test.csv", index=False)
    found = account(train="train.csv", test="test.csv")
    lacking = 2 + len(set(ROWS["item"][THIRD]) - set(ROWS["item"][~THIRD]))
    assert (found["unseen_test_users"], found["unseen_test_items"]) == (1, lacking)
    assert f"lacks 1 of the test rows' users and {lacking} of their items" in found["warning"]


@pytest.mark.parametrize(
    ("path", "source", "notice"),
    [
        ("a.csv", {"threshold": 4}, "`threshold` has no effect on bare events"),
        ("a.csv", {"unrated": [0]}, "`unrated` has no effect on bare events"),
        ("a.csv", {"sheet": "x"}, "`sheet` has no effect on text"),
        (
            "a.csv",
            {"time_format": "%Y"},
            "`time_format` has no effect without the protocol temporal",
        ),
        (
            "a.csv",
            {"columns": {"provider": "x"}},
            "`columns.provider` has no effect without `items`",
        ),
        ("a.parquet", {"quotes": False}, "`quotes` has no effect on Parquet"),
        ("a.csv", {"threshold": "none", "quotes": False, "encoding": "cp1252"}, None),
    ],
)
def test_a_setting_without_an_effect_gets_a_notice(path, source, notice):
    EVENTS.to_csv(path) if path == "a.csv" else EVENTS.to_parquet(path)
    plan = inprocess.plan(datasets=["a"], models=["Pop-B"], sources={"a": {"path": path} | source})
    found = [text for text in plan.notices if "no effect" in text]
    assert [text.startswith(f"a: {notice}") for text in found] == [True] * bool(notice)


@pytest.mark.parametrize(
    ("usual", "rare", "advised"),
    [
        ("paid", "refunded", "paid"),
        ("Paid", "partially_paid", "Paid"),
        ("wc-completed", "wc-cancelled", "wc-completed"),
        ("addToCart", "abandoned cart", "addToCart"),
        ("complete", "incomplete", "complete"),
        ("like", "unlike", "like"),
        ("order_placed", "order_failed", "order_placed"),
        ("view", "click", "click"),
        ("bezahlt", "erstattet", "KIND"),
        ("pending", "not paid", "KIND"),
    ],
)
def test_only_a_kind_that_is_known_to_mean_liking_is_advised(usual, rare, advised):
    [warning] = read(third(EVENTS.assign(status=usual), "status", rare)).warnings
    assert advice_in(warning) == {"where": {"status": [advised]}}


def test_row_names_and_hyperparameters_that_no_dataset_reads_get_a_notice():
    def notices(**more):
        found = inprocess.plan(datasets=["ml-1m"], models=["EASE"], **more).notices
        return [text for text in found if "no effect" in text]

    assert notices(sources={"ml-1m": {"row_names": True}}) == [
        "ml-1m: `row_names` has no effect on a built-in dataset."
    ]
    assert notices(hyperparameters={"ml-100k": {"EASE": {}}}) == [
        "`hyperparameters` of ml-100k has no effect: it is not under `datasets`."
    ]
    assert notices(hyperparameters={"ml-100k": {"EASE": {}}, "ml-1m": {"EASE": {}}}) == []
