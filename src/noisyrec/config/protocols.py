"""The table of protocols, and their settings."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from noisyrec.values import Count, Settings, Share, Size


class _Shares(Settings):
    valid: Share = 0.2
    test: Share = 0.2

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.valid + self.test >= 1:
            raise ValueError("valid + test should be below 1, or nothing is left to train on")
        return self


class Holdout(_Shares):
    test_users: Size | None = None


def _cut(value: Any) -> float | str:
    with suppress(ValueError, TypeError):
        if 0 < float(value) < 1:
            return float(value)
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value))
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    raise ValueError(f"should be a share below 1, or a date such as 2024-03-31, not {value!r}")


class Temporal(Settings):
    """Each is that part's share of the rows, or the time in UTC at which it starts."""

    valid: Annotated[float | str, BeforeValidator(_cut)] = 0.1
    test: Annotated[float | str, BeforeValidator(_cut)] = 0.1

    @model_validator(mode="after")
    def _leaves_rows_for_each_part(self) -> Self:
        match self.valid, self.test:
            case float(valid), float(test) if valid + test >= 1:
                raise ValueError("valid + test should be below 1, or nothing is left to train on")
            case str(first), str(second) if first >= second:
                raise ValueError("`valid` should come before `test`: each is where its part starts")
        return self


class NewUsers(_Shares):
    valid: Share = 0.1
    test: Share = 0.1
    held_out: Share = 0.2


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
    temporal: Temporal = Temporal()
    new_users: NewUsers = NewUsers()
    user_folds: UserFolds = UserFolds()
    item_folds: ItemFolds = ItemFolds()


@dataclass(frozen=True)
class Protocol:
    code: str
    # The config's key for its settings.
    key: str
    # Whether it thresholds and prunes by default.
    positives_only: bool = False
    # It is given the rows with their times, before any filter, and applies the filters itself.
    by_time: bool = False
    # Its test users have no training rows.
    holds_out_users: bool = False


PROTOCOLS = {
    "holdout": Protocol("noisyrec.data.splits.holdout:holdout", "holdout", positives_only=True),
    "temporal": Protocol(
        "noisyrec.data.splits.temporal:split_by_time", "temporal", positives_only=True, by_time=True
    ),
    "new-users": Protocol(
        "noisyrec.data.splits.new_users:new_users",
        "new_users",
        positives_only=True,
        holds_out_users=True,
    ),
    "user-folds": Protocol("noisyrec.data.splits.folds:user_folds", "user_folds"),
    "item-folds": Protocol("noisyrec.data.splits.folds:item_folds", "item_folds"),
}
