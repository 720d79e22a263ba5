"""The table of protocols, and their settings."""

from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from noisyrec.config.values import Count, Settings, Share, Size


class Holdout(Settings):
    valid: Share = 0.2
    test: Share = 0.2

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.valid + self.test >= 1:
            raise ValueError("valid + test should be below 1, or nothing is left to train on")
        return self


class ItemFolds(Settings):
    folds: Size = 5
    test_rows: Size = 5
    valid: Share = 0.1


class UserFolds(ItemFolds):
    min_rows: Count = 0
    test_users: Size | None = None


class ProtocolSettings(Settings):
    """These keys of a config."""

    holdout: Holdout = Holdout()
    user_folds: UserFolds = UserFolds()
    item_folds: ItemFolds = ItemFolds()


@dataclass(frozen=True)
class Protocol:
    code: str
    # The config's key for its settings.
    key: str
    # Whether it thresholds and prunes by default.
    positives_only: bool = False


PROTOCOLS = {
    "holdout": Protocol("noisyrec.data.holdout:holdout", "holdout", positives_only=True),
    "user-folds": Protocol("noisyrec.data.folds:user_folds", "user_folds"),
    "item-folds": Protocol("noisyrec.data.folds:item_folds", "item_folds"),
}
