"""What a loaded release answers, and which input it understands."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from released import by_genre, released
from samples import matrix

from noisyrec import FactorRanker, Ranker, UserError
from noisyrec.serving.content import FeatureIndex
from noisyrec.serving.kept_ranker import EaseRanker
from noisyrec.serving.lists import top

pytestmark = pytest.mark.usefixtures("folder")
RIGHT = ["113", "119", "125"]


@pytest.mark.parametrize(
    "history",
    [
        [101, 107],
        (" 101", "107.0"),
        {101.0, 107.0},
        [b"101", b"107"],
        [101, None, 107, np.nan, pd.NA, 101],
        iter([101, 107]),
        *(np.array([101, 107], kind) for kind in ("f4", "f2", "u1", "S3", "U3", object)),
        *(pd.Series([101, 107, None], dtype=kind) for kind in ("Int64", "f4", "category", "str")),
        pd.Index([101, 107]),
        pa.array([101, 107, None]),
        pa.chunked_array([[101.0], [107.0]], pa.float32()),
        torch.tensor([101, 107]),
        torch.tensor([101.0, 107.0], requires_grad=True),
        list(torch.tensor([101, 107])),
        {101: 5, 107: 3}.keys(),
    ],
    ids=lambda history: type(history).__name__,
)
def test_a_history_is_understood_in_any_container(history):
    assert by_genre().recommend(history, 3) == RIGHT


@pytest.mark.parametrize(
    "histories",
    [
        [[101, 107], ("102", "108")],
        np.array([[101, 107], [102, 108]], "f4"),
        torch.tensor([[101, 107], [102, 108]]),
        pd.Series([[101, 107], np.array([102, 108])]),
        pa.array([[101, 107], [102, 108]]),
    ],
    ids=lambda histories: type(histories).__name__,
)
def test_several_histories_give_a_list_each(histories):
    assert by_genre().recommend(histories, 3) == [RIGHT, ["114", "120", "126"]]


@pytest.mark.parametrize(
    ("history", "words"),
    [
        ("101", "Write ['101']"),
        (b"101", "a list of ids"),
        (101, "Write [101]"),
        (None, "a list of ids"),
        ({102: [101, 107]}, "its keys or its values"),
        ([{"item": 101}], "its keys or its values"),
        (pd.DataFrame({"item": [101]}), "one of its columns"),
        (pa.table({"item": [101]}), "one of its columns"),
        (matrix(np.eye(30)[:1]), "sparse matrix"),
        (torch.eye(30).to_sparse(), "sparse matrix"),
        (np.eye(30)[:2], "a 0 or 1 for each item"),
        (np.array([True, False]), "not the bool"),
        (np.array([20_000_001], "f4"), "all the digits"),
        (pa.array([20_000_001.0], pa.float32()), "all the digits"),
        ([1e17], "all the digits"),
        ([b"\xff"], "not UTF-8"),
        ([101, [107]], "not both"),
        ([[[101]]], "not the list"),
        ([date(2027, 1, 1)], "not the date"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_input_is_refused_and_never_taken_for_an_empty_history(history, words):
    with pytest.raises(UserError) as refusal:
        by_genre().recommend(history)
    assert words in str(refusal.value)


def test_ids_that_an_export_spelled_as_floats_are_found_and_exact_ones_come_first():
    release = by_genre(np.arange(101.0, 131))
    for one in (101, 101.0, "101", "101.0", np.float32(101)):
        assert release.recommend([one], 1) == ["107.0"]
    both = by_genre(["7", "7.0", "007", *"abcdefghi"], name="both")
    assert both.recommend([[7], ["7.0"], ["007"]], 1) == [["d"], ["e"], ["f"]]


def test_a_caller_learns_which_ids_are_unknown():
    release = by_genre()
    assert release.unknown([101, "x", 999, "107.0", None]) == ["x", 999, None]
    with pytest.warns(UserWarning, match="knows none of a history's ids. Its own are like '101'"):
        assert release.recommend(["sku-101"]) == []


def test_content_gives_no_list_where_it_knows_nothing():
    assert by_genre().recommend([[], [101]], 1) == [[], ["107"]]


def test_filters_and_scores():
    release = by_genre()
    assert release.recommend([104], 2, exclude=[110, "120", 999]) == ["116", "122"]
    assert release.recommend([104], only={104, 128, 101}, scores=True) == [("128", 1), ("101", 0)]
    assert release.recommend([104], only=[110, 116], exclude=[110]) == ["116"]
    assert release.recommend([104], only=[]) == []
    assert release.recommend([104], 1, only=np.arange(30) > 20) == ["122"]
    assert release.similar(104, 3, exclude=[110]) == ["116", "122", "128"]
    assert release.similar(104, scores=True) == [(str(one), 1) for one in range(110, 129, 6)]
    for arguments in ({"only": "110"}, {"exclude": [[110]]}, {"only": np.ones(3, bool)}, {"k": 0}):
        with pytest.raises(UserError):
            release.recommend([104], **arguments)
    with pytest.raises(UserError, match="has no item 999"):
        release.similar(999)


def test_a_long_filter_counts_as_it_is_now():
    release, in_stock = by_genre(range(600)), list(range(300))
    assert release.recommend([0], 1, only=in_stock) == ["6"]
    in_stock[6] = 599
    assert release.recommend([0], 1, only=in_stock) == ["12"]
    assert release.recommend([0], 1, exclude=in_stock) == ["6"]


@pytest.mark.parametrize("spelled", [int, str, float, "{}.0".format, " {}".format, np.int32])
@pytest.mark.parametrize("stored", [str, "{}.0".format])
def test_a_long_filter_finds_ids_in_every_spelling_as_a_short_one_does(stored, spelled):
    release, wanted = by_genre([*map(stored, range(600))]), range(-50, 900, 3)
    found = release.recommend([1], 600, only=[*map(spelled, wanted), "other"])
    assert sorted(found) == sorted(map(stored, range(4, 600, 3)))
    assert release.recommend([1], 600, only=[pd.NA] * len(wanted) + [7]) == [stored(7)]


def test_only_a_release_with_repeats_lists_own_items():
    assert by_genre(repeats=True).recommend([107], 2) == ["101", "107"]


def test_what_a_release_hands_out_cannot_change_it():
    release = by_genre()
    release.items.sort(reverse=True)
    release.card["epsilon"] = 0
    assert (release.items[0], release.card["epsilon"]) == ("101", 1)
    assert release.recommend([101, 107], 3) == RIGHT
    with pytest.raises(AttributeError):
        release.items = []


@dataclass(frozen=True)
class Ages(Ranker):
    reads_time = True

    def scores(self, histories):
        return np.where(histories.rows.toarray(), histories.ages.toarray(), -np.inf)


def test_times_become_ages_from_the_release_or_from_a_later_last_time():
    release = released(Ages(), "abc", repeats=True, as_of="2027-01-11")

    def ages(history, **arguments):
        return pytest.approx(dict(release.recommend(history, scores=True, **arguments)), abs=1e-9)

    assert ages(["a", "b", "a", "c"]) == {"b": 3, "a": 2, "c": 1}
    assert ages({"a", "b"}) == {"a": 1, "b": 1}
    first = datetime(2027, 1, 1, tzinfo=UTC)
    east = first.astimezone(timezone(timedelta(hours=9)))
    for time in (first, east, first.date(), "2027-01-01", first.timestamp(), pd.Timestamp(first)):
        assert ages(["a"], times=[time]) == {"a": 10}
    days = pd.to_datetime(pd.Series(["2027-01-01", "2027-01-21"]))
    for times in (
        days,
        days.dt.tz_localize("UTC"),
        days.to_numpy("M8[D]"),
        days.to_numpy("M8[ns]"),
    ):
        assert ages(["a", "b"], times=times) == {"a": 20, "b": 0}
    assert ages(["a"], times=[first], now="2027-01-03") == {"a": 2}
    assert release.recommend([["a", "b"], []], times=[days[::-1], []]) == [["b", "a"], []]
    for times in ([], [first] * 2, ["1/2/2027"], [pd.NaT], [1e3 * first.timestamp()], first):
        with pytest.raises(UserError):
            release.recommend(["a"], times=times)
    with pytest.raises(UserError, match="not later"):
        release.recommend(["a"], times=[first], now="2026-01-01")


def test_neighbours_by_vectors_leave_out_items_that_the_model_has_not_learnt():
    vectors = np.array([[1, 0], [3, 4], [4, 3], [-1, 0], [0, 0]], np.float32) / 10
    ease = released(EaseRanker(5.0 - np.arange(5), np.arange(5) < 4, vectors), "abcde")
    assert dict(ease.similar("a", scores=True)) == pytest.approx({"c": 0.8, "b": 0.6})
    assert ease.similar("e") == []
    factors = released(FactorRanker(vectors, vectors, np.zeros(5)), "abcde", name="factors")
    assert factors.similar("a") == factors.recommend(["a"], 2) == ["c", "b"]


@given(
    st.lists(st.sampled_from([-np.inf, -1, 0, 0.5, 2, 3]), min_size=1, max_size=40),
    st.integers(1, 30),
    st.integers(1, 40),
)
def test_the_best_places_are_those_of_a_stable_sort(values, times, k):
    scores = np.repeat(np.array(values, np.float32), times)
    expected = sorted(np.flatnonzero(scores > -np.inf), key=lambda at: -scores[at])[:k]
    assert top(scores, k).tolist() == expected


def test_one_history_gets_the_cosines_that_it_gets_among_many():
    random = np.random.default_rng(0)
    dense = random.random((50, 200)) * (random.random((50, 200)) < 0.03)
    dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-9)
    rows, index = matrix(random.random((5, 50)) < 0.1), FeatureIndex(matrix(dense))
    sums = rows @ dense
    expected = sums @ dense.T / np.linalg.norm(sums, axis=1, keepdims=True)
    np.testing.assert_allclose(index.cosines(rows), expected, atol=1e-6)
    np.testing.assert_allclose(index.cosines(rows[[3]]), expected[[3]], atol=1e-6)
