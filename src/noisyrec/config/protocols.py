"""The table of protocols, and their settings."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from noisyrec.values import Count, Settings, Share, Size

MAX_FOLDS = 1_000
# The rows to hold out are counted to 9 decimals, and then rounded up.
MIN_SHARE = 1e-9


def _holds_out_rows(share: float | str) -> float | str:
    if isinstance(share, float) and share < MIN_SHARE:
        raise ValueError(f"{share:g} holds out nothing. Set it to at least {MIN_SHARE:g}")
    return share


def _cut(value: Any) -> float | str:
    with suppress(ValueError, TypeError):
        if 0 < float(value) < 1:
            return float(value)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    raise ValueError(f"should be a share below 1, or a date such as 2024-03-31, not {value!r}")


HeldOut = Annotated[Share, AfterValidator(_holds_out_rows)]
# A share of the rows, or the time in UTC at which a part starts.
Cut = Annotated[float | str, BeforeValidator(_cut), AfterValidator(_holds_out_rows)]


class _TwoParts(Settings):
    valid: Any
    test: Any

    @model_validator(mode="after")
    def _leaves_rows_for_each_part(self) -> Self:
        match self.valid, self.test:
            case float(valid), float(test) if valid + test >= 1:
                raise ValueError("valid + test should be below 1, or nothing is left to train on")
            case str(first), str(second) if first >= second:
                raise ValueError("`valid` should come before `test`: each is where its part starts")
        return self


class Holdout(_TwoParts):
    valid: HeldOut = 0.2
    test: HeldOut = 0.2
    test_users: Size | None = None


class Temporal(_TwoParts):
    valid: Cut = 0.1
    test: Cut = 0.1
    # A held-out row of an item that training lacks counts, as a miss.
    new_items: bool = True
    test_users: Size | None = None


class NextItem(Settings):
    test_users: Size | None = None


class NewUsers(_TwoParts):
    valid: HeldOut = 0.1
    test: HeldOut = 0.1
    held_out: HeldOut = 0.2


class ItemFolds(Settings):
    folds: Annotated[Size, Field(le=MAX_FOLDS)] = 5
    test_rows: Size = 5
    valid: HeldOut = 0.1


class UserFolds(ItemFolds):
    min_rows: Count = 0
    test_users: Size | None = None


class ProtocolSettings(Settings):
    """The keys of a config that hold the protocols' settings."""

    holdout: Holdout = Holdout()
    temporal: Temporal = Temporal()
    next_item: NextItem = NextItem()
    new_users: NewUsers = NewUsers()
    user_folds: UserFolds = UserFolds()
    item_folds: ItemFolds = ItemFolds()


@dataclass(frozen=True)
class Protocol:
    code: str
    # The config's key for its settings.
    key: str
    # Whether it thresholds and prunes by default.
    positives_only: bool = True
    # It is given the rows with their times, before any filter, and applies the filters itself.
    by_time: bool = False
    # Its test users have no training rows.
    holds_out_users: bool = False


PROTOCOLS = {
    "holdout": Protocol("noisyrec.data.splits.at_random:holdout", "holdout"),
    "temporal": Protocol("noisyrec.data.splits.temporal:temporal", "temporal", by_time=True),
    "next-item": Protocol("noisyrec.data.splits.by_time:next_item", "next_item", by_time=True),
    "new-users": Protocol(
        "noisyrec.data.splits.at_random:new_users", "new_users", holds_out_users=True
    ),
    "user-folds": Protocol(
        "noisyrec.data.splits.at_random:user_folds", "user_folds", positives_only=False
    ),
    "item-folds": Protocol(
        "noisyrec.data.splits.at_random:item_folds", "item_folds", positives_only=False
    ),
}
# Every study by time has these models, whether or not its config lists them.
BASELINES = ("History", "Trending")
