import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyrec.serving.histories import MICROSECONDS_A_DAY as DAY
from noisyrec.serving.histories import Histories

SHAPE = (4, 5)
EVENTS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(1, 6)), max_size=25)


def histories_of(events, **more):
    users, items, ages = np.array(events, int).reshape(-1, 3).T
    return Histories.of_events(users, items, SHAPE, ages, **more)


def events_of(histories):
    return sorted(zip(*(values.tolist() for values in histories.events()), strict=True))


def in_order(events):
    events = set(events)
    return sorted(
        (user, item, 1 + sum(u == user and a < age for u, _, a in events))
        for user, item, age in events
    )


def test_ages_are_days_before_now_and_later_events_are_left_out():
    users, items = np.array([0, 0, 0, 1, 1]), np.array([2, 2, 1, 0, 3])
    times = np.array([1, 7, 9, 10, 4]) * DAY
    found = Histories.of_times(users, items, (2, 4), times, now=10 * DAY)
    assert found.ages.toarray().tolist() == [[0, 1, 3, 0], [0, 0, 0, 6]]
    assert found.counts.toarray().tolist() == [[0, 1, 2, 0], [0, 0, 0, 1]]
    assert found.summed(found.event_ages).toarray()[0].tolist() == [0, 1, 12, 0]


def test_without_times_there_are_only_rows():
    found = Histories.of_events(np.array([1, 1, 0]), np.array([2, 2, 1]), (2, 3))
    assert found.ages is None
    assert found[[1]].counts.toarray().tolist() == [[0, 0, 1]]
    assert found.where(np.array([False, True])).ages is None


@settings(derandomize=True, deadline=None, max_examples=40)
@given(EVENTS, st.lists(st.integers(0, 3), max_size=5))
def test_every_view_agrees_with_a_list_of_events(events, users):
    days, order = histories_of(events, in_days=True), histories_of(events)
    assert events_of(days) == sorted(set(events))
    assert events_of(order) == in_order(events)
    chosen = {(at, i, a) for at, user in enumerate(users) for u, i, a in events if u == user}
    assert events_of(days[np.array(users, int)]) == sorted(chosen)
    earlier = {(u, i, a - 2) for u, i, a in events if a > 2}
    assert events_of(days.where(days.event_ages > 2, earlier=2)) == sorted(earlier)
    moved = [(u, 4 - i, a) for u, i, a in events if i]
    assert events_of(order.over_items(np.array([-1, 3, 2, 1, 0]), 5)) == in_order(moved)
