import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inprocess import run
from samples import SHOP, matrix, random_rows
from scipy.spatial.distance import jensenshannon

from noisyrec.data.items.item_classes import TAIL
from noisyrec.models.rerankers import (
    Tastes,
    calibrated,
    calibrated_niche,
    rerank,
    xquad,
    xquad_product,
)


def calibration(shares, classes):
    with np.errstate(invalid="ignore"):  # For equal shares, it may take the root of -1e-17.
        return -np.nan_to_num(jensenshannon(shares, np.bincount(classes, minlength=3), base=2) ** 2)


def diversity(shares, classes):
    *earlier, last = classes == TAIL
    listed = np.mean(np.equal(earlier, last)) if earlier else 0
    return (shares[TAIL] if last else 1 - shares[TAIL]) * (1 - listed)


def diversity_product(shares, classes):
    *earlier, last = classes == TAIL
    factors = [1 - np.mean(np.equal(earlier, last)) for _ in earlier]
    return (shares[TAIL] if last else 1 - shares[TAIL]) * np.prod(factors)


@pytest.mark.parametrize(
    ("bonus", "formula"),
    [(calibrated, calibration), (xquad, diversity), (xquad_product, diversity_product)],
)
@given(seed=st.integers(0, 999), weight=st.sampled_from([0, 0.3, 0.9]), k=st.integers(1, 12))
def test_reranking_equals_the_papers_greedy_search(bonus, formula, seed, weight, k):
    random, tastes = np.random.default_rng(seed), Tastes(random_rows(6, 20, 0.3, seed))
    lists, expected = [], []
    for user in (0, 2, 5):
        items = random.permutation(20)[: random.integers(2, 15)]
        scores = np.sort(random.normal(size=len(items)))[::-1]
        scaled = (scores - scores.min()) / np.ptp(scores)
        picked, left = [], list(range(len(items)))
        while left and len(picked) < k:
            tried = [
                (1 - weight) * scaled[[*picked, at]].sum()
                + weight * formula(tastes.shares[user], tastes.classes[items[[*picked, at]]])
                for at in left
            ]
            picked.append(left.pop(np.argmax(tried)))
        expected += list(np.argsort([*picked, *left]) + 1)
        lists.append((np.full(len(items), user), items, np.arange(len(items)) + 1, scores))
    columns = map(np.concatenate, zip(*lists, strict=True))
    assert rerank(*columns, tastes, bonus, weight, k).tolist() == expected


def test_the_niche_reranker_leaves_mainstream_users_alone():
    shares = np.array([[0.1, 0.3, 0.6], [0.6, 0.4, 0], [0, 0.9, 0.1], [0.3, 0.7, 0]])
    counts = np.tile([2.0, 1, 0], (4, 1))
    expected = calibrated(shares, counts, None) * [[1], [0], [1], [0]]
    assert np.array_equal(calibrated_niche(shares, counts, None), expected)


def test_tastes_by_hand():
    tastes = Tastes(matrix([[1, 1, 0, 0], [1, 1, 0, 1], [1, 0, 1, 0], [1, 1, 1, 0], [0, 0, 0, 0]]))
    assert tastes.classes.tolist() == [0, 1, 1, 2]
    np.testing.assert_allclose(
        tastes.shares[[0, 1, 4]], [[0.5, 0.5, 0], [1 / 3] * 3, [0.4, 0.5, 0.1]]
    )


def test_tastes_from_released_counts_by_hand():
    rows = matrix([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 0]])
    tastes = Tastes(rows, np.array([-1, 2.5, 3.5, 3, 2]))
    assert tastes.classes.tolist() == [2, 1, 0, 1, 2]
    np.testing.assert_allclose(tastes.shares, [[0, 0.5, 0.5], [0.5, 0.5, 0], [0.35, 0.55, 0.1]])
    gains = calibrated_niche(tastes.shares, np.ones((3, 3)), tastes.typical)
    assert gains.any(axis=1).tolist() == [True, False, False]


@pytest.mark.parametrize("counts", [[-3, -1, -2], [0, 0, 0], [1, -5, 2]])
def test_released_counts_that_are_all_noise_still_give_shares(counts):
    tastes = Tastes(matrix([[1, 0, 1], [0, 0, 0]]), np.array(counts, float))
    assert (tastes.shares >= 0).all()
    np.testing.assert_allclose(tastes.shares.sum(axis=1), 1)


def lists_by_user(rows, users, released, bonus, candidates=30):
    """Each user's candidates and scores depend on their number alone."""
    items = [np.random.default_rng(user).permutation(rows.shape[1])[:candidates] for user in users]
    ranks = np.tile(np.arange(candidates) + 1, len(users))
    columns = np.repeat(users, candidates), np.concatenate(items), ranks, -np.log(ranks)
    new = rerank(*columns, Tastes(rows, released), bonus, 0.9, 10)
    return dict(zip(users, new.reshape(len(users), -1).tolist(), strict=True))


@pytest.mark.parametrize("bonus", [calibrated, calibrated_niche, xquad, xquad_product])
def test_with_released_counts_removing_one_user_changes_no_other_list(bonus):
    dense = random_rows(12, 40, np.linspace(0.6, 0.1, 40)).toarray()
    dense[3] = 0

    def others_change(released):
        before = lists_by_user(matrix(dense), range(12), released, bonus)
        for absent in range(12):
            rest = matrix(dense * (np.arange(12) != absent)[:, None])
            after = lists_by_user(rest, np.delete(np.arange(12), absent), released, bonus)
            yield any(before[user] != ranks for user, ranks in after.items())

    assert not any(others_change(dense.sum(axis=0) + np.random.default_rng(0).normal(0, 2, 40)))
    assert any(others_change(None))


@pytest.mark.parametrize("candidates", [1, 7, 100, 1000])
def test_any_number_of_candidates_is_reordered_without_loss(candidates):
    lists = lists_by_user(random_rows(4, 1000), range(4), None, calibrated, candidates)
    for ranks in lists.values():
        assert sorted(ranks) == list(range(1, candidates + 1))
        rest = [rank for rank in ranks if rank > 10]
        assert rest == sorted(rest)


def test_a_reranker_retrains_nothing_and_is_measured_against_the_plain_list_without_dp(shop):
    study = SHOP | {"models": ["EASE"], "epsilons": [1]}
    plain = run(**study).table("summary")
    found = run(**study, rerankers={"calibrated": [0, 0.9]})
    assert {job.rule for job in found.ran} == {"rerank", "evaluate", "aggregate"}
    summary = found.table("summary")
    assert summary.query("reranker == 'none'").reset_index(drop=True).equals(plain)

    def value(metric, weight, epsilon=np.inf):
        return found.value(metric, reranker="calibrated", reranker_weight=weight, epsilon=epsilon)

    assert value("impacted_pct", 0) == 0 < value("impacted_pct", 0.9)
    assert value("gap", 0) == found.value("gap", reranker="none", epsilon=np.inf)
    assert value("jaccard", 0, 1) == found.value("jaccard", reranker="none", epsilon=1)
    where = "reranker_weight == 0.9 and epsilon == 1"
    [lists], [split] = found.files("recommendations", where), found.files("split", where)
    test = split.query("part == 'test'").merge(lists, "left", ["user", "item"])
    by_user = test.groupby("user")["rank"]
    assert value("recall", 0.9, 1) == pytest.approx(
        by_user.agg(lambda ranks: (ranks <= 10).mean()).mean()
    )
    assert value("mrr", 0.9, 1) == pytest.approx((1 / by_user.min()).mean())
