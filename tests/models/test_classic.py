"""The algorithms of the demographics study, against cases worked by hand and against LensKit."""

import math
import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from samples import fit_outright, matrix, random_rows, score_everyone, two_tastes

from noisyrec.data.matrix import pairs, with_values
from noisyrec.errors import Diverged
from noisyrec.models.classic import neighbours

NO = -np.inf
# Nobody has the last item.
HAS = [[1, 1, 0, 0, 0], [1, 1, 1, 0, 0], [0, 1, 1, 0, 0], [0, 0, 0, 1, 0]]
RATINGS = [[5, 3, 0, 0, 0], [3, 2, 1, 0, 0], [0, 4, 3, 0, 0], [0, 0, 0, 3, 0]]
PLAYS = [[10, 100, 0, 0, 0], [100, 10, 10, 0, 0], [0, 100, 1, 0, 0], [0, 0, 0, 7, 0]]


def scores(model, dense, **settings):
    rows = matrix(dense)
    return score_everyone(fit_outright(model, rows, **settings), rows)


def test_popularity():
    assert scores("Pop-B", HAS)[3].tolist() == [2, 3, 2, 1, NO]
    assert scores("Pop-C", PLAYS)[0].tolist() == [110, 210, 11, 7, NO]


def test_mean():
    # The mean is 3, the item biases are 1, 0, -1, 0 and 0, and the user biases .5, -1, 1 and 0.
    expected = np.add.outer([0.5, -1, 1, 0], [4, 3, 2, 3, 3])
    np.testing.assert_allclose(scores("Mean-E", RATINGS), expected)


def test_item_item_on_pairs():
    # The cosine of items 0 and 2 is 1/2. That of item 1 with either is 2 / sqrt(6).
    strong = 2 / math.sqrt(6)
    np.testing.assert_allclose(scores("II-B", HAS)[0], [strong, strong, 0.5 + strong, NO, NO])
    for fewer in ({"neighbours": 1}, {"stored_neighbours": 1}, {"min_common_users": 2}):
        assert scores("II-B", HAS, **fewer)[0, 2] == pytest.approx(strong)
    assert (scores("II-B", HAS)[3] == NO).all()


def test_item_item_chooses_neighbours_per_target_among_the_users_items():
    has = [[1, 0, 0], [1, 1, 1], [0, 1, 1], [0, 1, 1]]
    assert scores("II-B", has, neighbours=1)[0, 2] == pytest.approx(1 / math.sqrt(6))
    assert scores("II-B", has, stored_neighbours=1)[0, 2] == NO


def test_item_item_on_plays():
    # In log10, the items are (1, 2, 0), (2, 1, 2) and (0, 1, 0).
    assert scores("II-C", PLAYS)[0, 2] == pytest.approx(2 / math.sqrt(5) + 1 / 3)
    # One play has a weight of 0, but the user still has the item.
    assert scores("II-C", PLAYS)[2, 0] == pytest.approx(4 / (3 * math.sqrt(5)) + 2 / math.sqrt(5))


def test_item_item_on_ratings():
    # Centred, the items are (1, -1, 0), (0, -1, 1) and (0, -1, 1): cosines of 1/2, 1/2 and 1.
    found = scores("II-E", RATINGS)
    assert found[0, 2] == pytest.approx(2 + (0.5 * 1 + 1 * 0) / 1.5)
    assert scores("II-E", RATINGS, neighbours=1)[0, 2] == pytest.approx(2)
    np.testing.assert_allclose(found[3], scores("Mean-E", RATINGS)[3])


def test_user_user_on_pairs():
    strong = 2 / math.sqrt(6)
    np.testing.assert_allclose(scores("UU-B", HAS)[0], [strong, strong + 0.5, strong + 0.5, NO, NO])
    assert scores("UU-B", HAS, neighbours=1)[0, 2] == pytest.approx(strong)


def test_user_user_on_ratings():
    # Centred, the users are (1, -1, 0), (1, 0, -1) and (0, .5, -.5). The third is unlike the first.
    found = scores("UU-E", RATINGS)
    assert found[0, 2] == pytest.approx(4 - 1)
    assert found[2, 0] == pytest.approx(3.5 + 1)
    assert found[0, 3] == pytest.approx(scores("Mean-E", RATINGS)[0, 3])


@pytest.mark.parametrize(
    ("model", "value", "target", "bias"),
    [("MF-B", 1, 1, 0), ("MF-C", 100, 2, 0), ("MF-E", 4, 0, 4)],
)
def test_funk_svd_takes_its_first_steps_as_by_hand(model, value, target, bias):
    first = 0.1 + 0.5 * ((target - 0.01 - 0.1 * 0.1) * 0.1 - 0.2 * 0.1)
    second = 0.1 + 0.5 * ((target - first**2 - 0.1 * 0.1) * 0.1 - 0.2 * 0.1)
    settings = {"embedding_size": 2, "passes": 1, "learning_rate": 0.5, "reg_weight": 0.2}
    found = scores(model, [[value, 0]], **settings)
    assert found[0].tolist() == pytest.approx([bias + first**2 + second**2, NO])


def test_funk_svd_that_diverges_says_so():
    with pytest.raises(Diverged, match="lower `learning_rate`"):
        scores("MF-C", PLAYS, learning_rate=50)


@pytest.mark.parametrize("model", ["II-B", "UU-B"])
def test_neighbours_find_planted_tastes(model):
    rows, _ = two_tastes()
    liked = np.add.outer(np.arange(60), np.arange(60)) % 2 == 0
    assert np.array_equal(scores(model, rows.toarray()) > 0, liked)


@pytest.mark.parametrize("name", ["II-B", "UU-B"])
def test_a_model_that_was_validated_is_stored_without_its_similarities(name):
    rows = random_rows(40, 30)
    model = fit_outright(name, rows)
    fresh, expected = pickle.dumps(model), score_everyone(model, rows)
    assert pickle.dumps(model) == fresh
    assert np.array_equal(score_everyone(pickle.loads(fresh), rows), expected)


def lenskit_scores(model, rows):
    pytest.importorskip("lenskit", reason="`make test` installs it")
    from lenskit.basic import BiasScorer, PopScorer
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.funksvd import FunkSVDScorer
    from lenskit.knn import ItemKNNScorer, UserKNNScorer
    from lenskit.training import TrainingOptions

    feedback = "explicit" if model.endswith("E") else "implicit"
    scorer = {
        "Pop": PopScorer(score="count"),
        "Mean": BiasScorer(damping=0),
        "II": ItemKNNScorer(max_nbrs=5, feedback=feedback),
        "UU": UserKNNScorer(max_nbrs=5, feedback=feedback),
        "MF": FunkSVDScorer(features=4, epochs=60, learning_rate=0.02, damping=0),
    }[model.partition("-")[0]]
    users, items = pairs(rows)
    table = pd.DataFrame({"user_id": users, "item_id": items, "rating": rows.data})
    data = from_interactions_df(table)
    scorer.train(data, TrainingOptions(rng=0))
    candidates = ItemList(np.arange(rows.shape[1]))

    def score(user):
        # Given a history, LensKit's user-user model leaves it unnormalised.
        history = None if model.startswith("UU") else data.user_row(user)
        query = [] if model == "Pop-B" else [RecQuery(user_id=user, history_items=history)]
        return scorer(*query, candidates).scores()

    return np.array([score(user) for user in range(rows.shape[0])])


@pytest.mark.parametrize("model", ["Pop-B", "Mean-E", "II-B", "II-E", "UU-B", "UU-E", "MF-E"])
def test_scores_equal_lenskits(model):
    rows = random_rows(40, 30, 0.3)
    if model.endswith("E"):
        rows = with_values(rows, np.random.default_rng(1).uniform(1, 5, rows.nnz).astype("f4"))
    settings = {
        "II": {"neighbours": 5},
        "UU": {"neighbours": 5},
        "MF": {"embedding_size": 4, "passes": 60, "learning_rate": 0.02},
    }.get(model[:2], {})
    expected = lenskit_scores(model, rows)
    # Where LensKit has no score, the -E models fall back.
    fallback = scores("Mean-E", rows.toarray()) if model.endswith("E") else NO
    expected = np.where(np.isnan(expected), fallback, expected)
    np.testing.assert_allclose(
        scores(model, rows.toarray(), **settings), expected, atol=2e-3 if "MF" in model else 1e-5
    )


@pytest.mark.parametrize(("model", "times"), [(neighbours.ItemItem, 1), (neighbours.UserUser, 2)])
def test_other_profiles_share_the_items_cosines_but_not_the_users(model, times):
    rows = matrix(np.tri(4))
    trained = model(rows, None)
    with patch.object(neighbours, "Cosines", wraps=neighbours.Cosines) as made:
        first, second = (trained.for_profiles(rows[[at]]).scores(np.arange(1)) for at in (0, 2))
    assert made.call_count == times
    assert not np.array_equal(first, second)
