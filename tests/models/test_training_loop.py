import logging
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recbole.utils import early_stopping

from noisyrec.errors import UserError
from noisyrec.models.training import by_epochs
from noisyrec.models.training.schedule import Schedule


class Scripted:
    """Both a learner and its validation, with the recalls fixed in advance."""

    closed_form = False

    def __init__(self, recalls, losses=None):
        self.recalls, self.losses, self.epoch, self.kept = recalls, losses or {}, 0, None

    def train_epoch(self):
        self.epoch += 1
        return self.losses.get(self.epoch, 1.0)

    def recall(self):
        return self.recalls[self.epoch - 1]

    def snapshot(self):
        self.kept = self.epoch


def fit(script, folder, patience):
    schedule = Schedule(epochs=len(script.recalls), patience=patience, checkpoint_seconds=math.inf)
    return by_epochs.run_epochs(script, script.recall, folder / "none", schedule).curve


def test_a_tie_at_four_decimals_counts_as_an_improvement(tmp_path):
    script = Scripted([0.1, 0.20004, 0.15, 0.19996, 0.1, 0.1, 0.1, 0.9])
    assert len(fit(script, tmp_path, patience=2)) == 7
    assert script.kept == 4


@given(st.lists(st.sampled_from([0, 0.1, 0.10004, 0.10006, 0.2]), min_size=1), st.integers(0, 3))
def test_stops_where_recbole_stops(tmp_path_factory, recalls, patience):
    best, waited = -math.inf, 0
    for epoch, recall in enumerate(recalls, 1):
        best, waited, stop, improved = early_stopping(round(recall, 4), best, waited, patience)
        if improved:
            kept = epoch
        if stop:
            break
    script = Scripted(recalls)
    assert len(fit(script, tmp_path_factory.getbasetemp(), patience)) == epoch
    assert script.kept == kept


@pytest.mark.parametrize(("loss", "word"), [(math.nan, "NaN"), (-math.inf, "infinite")])
def test_a_loss_that_is_not_finite_fails(tmp_path, loss, word):
    with pytest.raises(UserError, match=f"the loss became {word} in epoch 2"):
        fit(Scripted([0.1] * 5, {2: loss}), tmp_path, patience=5)


def test_progress_shows_the_epoch_and_the_best_recall(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(by_epochs, "PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, by_epochs.log.name):
        fit(Scripted([0.1, 0.3, 0.2]), tmp_path, patience=5)
    assert "epoch 3, loss 1, best validation Recall@10 0.3000 (epoch 2)" in caplog.messages
