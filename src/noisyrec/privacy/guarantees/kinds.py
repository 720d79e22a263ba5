"""The kinds of guarantee, and the rows of privacy.parquet that store them."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from noisyrec.privacy.guarantees.central import Central
from noisyrec.privacy.guarantees.distributed import Distributed
from noisyrec.privacy.guarantees.guarantee import Guarantee
from noisyrec.privacy.guarantees.local import Local
from noisyrec.privacy.guarantees.own_rows import OwnRows

KINDS: dict[str, type[Guarantee]] = {
    kind.trust: kind for kind in (Local, Central, Distributed, OwnRows)
}
COLUMNS = ["trust", *dict.fromkeys(one.name for kind in KINDS.values() for one in fields(kind))]


def as_row(guarantee: Guarantee) -> dict[str, Any]:
    return {"trust": guarantee.trust} | asdict(guarantee)


def from_row(row: Mapping[str, Any]) -> Guarantee:
    kind = KINDS[row["trust"]]
    return kind(**{field.name: row[field.name] for field in fields(kind)})
