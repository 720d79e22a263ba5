"""The table of attacks. Code is named as `module:function`, so planning imports none of it."""

from dataclasses import dataclass
from typing import Literal

Sees = Literal["rows", "list", "model"]
# By the name of an attack's first parameter.
SEES: dict[str, Sees] = {"rows": "rows", "lists": "list", "model": "model"}


@dataclass(frozen=True)
class AttackEntry:
    # A function for each thing that it can see.
    code: dict[Sees, str]
    # The only protocols under which its question has a meaning.
    protocols: tuple[str, ...] | None = None
    needs_attributes: bool = False


ATTACKS = {
    "attribute": AttackEntry(
        {
            "rows": "noisyrec.attacks.attribute:from_rows",
            "list": "noisyrec.attacks.attribute:from_lists",
        },
        needs_attributes=True,
    ),
    "interaction": AttackEntry(
        {
            "rows": "noisyrec.attacks.membership:row_from_rows",
            "model": "noisyrec.attacks.membership:row_from_model",
        },
        protocols=("holdout", "user-folds"),
    ),
    "user": AttackEntry(
        {"model": "noisyrec.attacks.membership:user_from_model"}, protocols=("new-users",)
    ),
    "relink": AttackEntry({"rows": "noisyrec.attacks.relink:from_rows"}),
}
