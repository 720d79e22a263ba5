"""Which of a file's columns hold the user, the item, and the rating or the count."""

import re
from collections.abc import Mapping, Sequence

from noisyrec.errors import UserError

_USER = "user userid uid customer customerid visitorid reviewerid memberid"
_ITEM = "item itemid iid movie movieid product productid sku asin"
# Each role's usual names. A later group counts only where no column has a name of an earlier one.
USUAL_NAMES = {
    "user": [_USER, "username"],
    "item": [_ITEM, "bookid isbn trackid songid articleid gameid", "artistid", "artist"],
    "rating": ["rating ratings stars", "score overall bookrating"],
    "count": ["count counts plays playcount listens listencount", "weight"],
    "user_key": [_USER, "id", "username"],
    "item_key": [_ITEM, "bookid isbn trackid songid articleid gameid", "id", "artistid", "artist"],
    "provider": ["provider providerid", "artist author brand publisher seller vendor"],
}


def plain_name(name: str) -> str:
    """RecBole's headers read `user_id:token`."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip().casefold())


def matches(role: str, names: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    """The positions of the columns that could have `role`."""
    plain = [plain_name(name) for name in names]
    if role in chosen:
        return [at for at, name in enumerate(plain) if name == plain_name(chosen[role])]
    bare = [re.sub(r"[\s_-]", "", name) for name in plain]
    for group in USUAL_NAMES[role]:
        if found := [at for at, name in enumerate(bare) if name in group.split()]:
            return found
    return []


def find_column(role: str, names: Sequence[str], chosen: Mapping[str, str]) -> int:
    found = matches(role, names, chosen)
    if len(found) != 1:
        problem = "several columns could be" if found else "no column is"
        raise UserError(
            f"{problem} the {role.replace('_', ' ')}"
            f"{f' {chosen[role]!r}' if role in chosen else ''}. "
            f"The columns are {', '.join(repr(name.strip()) for name in names)}. "
            f"Name it under this source, as `columns: {{{role}: NAME}}`"
            f"{'; without a header, add `header: false` and number them' * (role == 'user')}."
        )
    return found[0]


def interaction_columns(
    names: Sequence[str], chosen: Mapping[str, str], feedback: str | None
) -> tuple[dict[str, int], str]:
    """The position of each role, and what the file holds: `ratings`, `counts` or `events`."""
    positions = {role: find_column(role, names, chosen) for role in ("user", "item")}
    # A column that was given to the user or the item is nothing else, whatever its name.
    others = ["" if at in positions.values() else name for at, name in enumerate(names)]
    kinds = {"rating": "ratings", "count": "counts"}
    roles = [role for role in kinds if role in chosen or kinds[role] == feedback == "ratings"] or [
        role for role in kinds if feedback in (None, kinds[role]) and matches(role, others, chosen)
    ]
    if roles:
        found = matches(roles[0], others, chosen)
        positions[roles[0]] = found[0] if len(found) == 1 else find_column(roles[0], names, chosen)
    if len(set(positions.values())) < len(positions):
        raise UserError("one column has two roles. Name user, item and rating under `columns`.")
    return positions, feedback or (kinds[roles[0]] if roles else "events")
