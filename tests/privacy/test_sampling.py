"""Sampling for all users at once gives what NumPy's `choice` gives for each in turn."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from noisyrec.privacy.mechanisms.one_bit import distinct_draws


def samples(largest):
    sized = st.integers(0, largest).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n)))
    return st.lists(sized, min_size=1, max_size=6)


@pytest.mark.parametrize("seed", [0, 1])
@given(samples(30) | samples(3000))
@example([(10_000, 9_000), (20_000, 400), (5, 5)])
@example([(10_001, 201), (5, 0), (5, 2)])
def test_the_same_samples_from_the_same_random_numbers(seed, wanted):
    ours, numpys = np.random.default_rng(seed), np.random.default_rng(seed)
    expected, start = [], 0
    for population, size in wanted:
        expected += sorted(start + numpys.choice(population, size, replace=False))
        start += population
    assert distinct_draws(*np.array(wanted).T, ours).tolist() == expected
    assert ours.random() == numpys.random()
