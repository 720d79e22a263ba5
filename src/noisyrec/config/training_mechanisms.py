"""The mechanisms that leave the rows as they are, and add noise while a model trains."""

from typing import Annotated, NamedTuple

from pydantic import Field

from noisyrec.privacy.budgets.skellam import DEFAULT_HONEST
from noisyrec.privacy.guarantees.central import Central, Distributed
from noisyrec.privacy.guarantees.guarantee import Guarantee
from noisyrec.privacy.guarantees.setting import Unit
from noisyrec.values import Real, Settings


class _OfCentral(Settings):
    more_users: Annotated[Real, Field(ge=1, le=1e6)] = 1


class _OfDistributed(Settings):
    honest: Annotated[Real, Field(ge=0.001, le=1)] = DEFAULT_HONEST


class TrainingMechanism(NamedTuple):
    guarantee: type[Guarantee]
    unit: Unit
    # What a config may set. Its `Budget` takes them by name.
    parameters: type[Settings]


TRAINING_MECHANISMS = {
    "central-user": TrainingMechanism(Central, "user", _OfCentral),
    "central-interaction": TrainingMechanism(Central, "interaction", _OfCentral),
    "distributed-user": TrainingMechanism(Distributed, "user", _OfDistributed),
}
