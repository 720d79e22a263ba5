"""Which of a file's columns hold the user, the item, the rating or the count, and the time."""

import re
from collections.abc import Iterable, Mapping, Sequence

from noisyrec.errors import UserError, nearest

_USER = "user userid uid customer customerid visitorid reviewerid memberid"
_ITEM = "item itemid iid movie movieid product productid sku asin"
_WORK = "bookid isbn trackid songid articleid gameid"
_RARE_ITEM = "stockcode businessid animeid videoid appid parentasin"
# Each role's usual names. A later group counts only where no column has a name of an earlier one.
USUAL_NAMES = {
    "user": [_USER, "username"],
    "item": [_ITEM, _WORK, "artistid", "artist", _RARE_ITEM],
    "rating": ["rating ratings stars", "score overall bookrating", "starrating"],
    "count": ["count counts plays playcount listens listencount", "weight"],
    "time": [
        "timestamp unixtime unixreviewtime eventtime datetime",
        "time ts createdat",
        "date orderdate invoicedate reviewdate",
    ],
    "user_key": [_USER, "id", "username"],
    "item_key": [_ITEM, _WORK, "id", "artistid", "artist", _RARE_ITEM],
    "order": ["position sequence seq"],
    "provider": [
        "provider providerid",
        *"bookauthor artist author authors brand brandname vendor manufacturer".split(),
        *"publisher seller store developer studio".split(),
    ],
}
# 1 for a positive. A plain `label` may as well be a record company.
_RECBOLE_LABEL = "label:float"
MAX_LISTED, MAX_LETTERS = 15, 40


def plain_name(name: str) -> str:
    """Put a column's name in lower case, without the type that RecBole adds: `user_id:token`."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip().casefold())


def bare_name(name: str) -> str:
    return re.sub(r"[\s._-]", "", plain_name(name))


def shown(text: str) -> str:
    """Quote a text of the file for a message: on one line, and short."""
    text = text.strip()
    return repr(text if len(text) <= MAX_LETTERS else f"{text[:MAX_LETTERS]}...")


def listed(texts: Iterable[str]) -> str:
    every = list(texts)
    more = f" and {len(every) - MAX_LISTED:,} more" if len(every) > MAX_LISTED else ""
    return ", ".join(map(shown, every[:MAX_LISTED])) + more


def matches(role: str, names: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    """Find the columns that could have `role`, by the `chosen` name or else by the usual ones."""
    plain = [plain_name(name) for name in names]
    if role in chosen:
        return [at for at, name in enumerate(plain) if name == plain_name(chosen[role])]
    bare = list(map(bare_name, names))
    for group in USUAL_NAMES[role]:
        if found := [at for at, name in enumerate(bare) if name in group.split()]:
            return found
    return []


def find_columns(
    roles: Sequence[str], names: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, int]:
    """Find each role's column. One message names all the roles that have none."""
    found = {role: matches(role, names, chosen) for role in roles}
    problems = {
        role: f"{'several columns could be' if places else 'no column is'} the "
        f"{role.replace('_', ' ')}{f' {chosen[role]!r}' if role in chosen else ''}"
        for role, places in found.items()
        if len(places) != 1
    }
    if problems:
        setting = ", ".join(f"{role}: NAME" for role in problems)
        raise UserError(
            f"{', and '.join(problems.values())}. The columns are {listed(names)}. "
            f"Name yours with `columns: {{{setting}}}`."
        )
    return {role: places[0] for role, places in found.items()}


def find_column(role: str, names: Sequence[str], chosen: Mapping[str, str]) -> int:
    return find_columns([role], names, chosen)[role]


def position_of(key: str, name: str, names: Sequence[str], roles: Mapping[str, int]) -> int:
    """Find the column that the setting `key` names, by its name in the file or by its role."""
    found = [at for at, one in enumerate(names) if one and plain_name(one) == plain_name(name)]
    if len(found) > 1:
        raise UserError(f"two columns are called {name!r}. Rename one.")
    if not found and name not in roles:
        close = nearest(name, names)
        hint = f"Did you mean {close!r}? " if close else ""
        raise UserError(
            f"`{key}` names no column, but {name!r}. {hint}"
            f"The columns are {listed(filter(None, names))}."
        )
    return found[0] if found else roles[name]


def positions_of(
    key: str, wanted: Iterable[str | None] | None, names: Sequence[str], roles: Mapping[str, int]
) -> list[int]:
    """Find the columns that the setting `key` lists. An empty name stands for none."""
    return [position_of(key, name, names, roles) for name in wanted or () if name]


def interaction_columns(
    names: Sequence[str], chosen: Mapping[str, str], feedback: str | None
) -> tuple[dict[str, int], str]:
    """Find each role's column, and say whether the file holds ratings, counts or events."""
    positions = find_columns(["user", "item"], names, chosen)
    # A column that was given to the user or the item is nothing else, whatever its name.
    others = ["" if at in positions.values() else name for at, name in enumerate(names)]
    kinds = {"rating": "ratings", "count": "counts"}
    roles = [role for role in kinds if role in chosen or kinds[role] == feedback == "ratings"] or [
        role for role in kinds if feedback in (None, kinds[role]) and matches(role, others, chosen)
    ]
    if roles:
        found = matches(roles[0], others, chosen)
        positions[roles[0]] = found[0] if len(found) == 1 else find_column(roles[0], names, chosen)
    elif feedback is None and _RECBOLE_LABEL in (folded := [name.casefold() for name in others]):
        roles, positions["rating"] = ["rating"], folded.index(_RECBOLE_LABEL)
    if len(set(positions.values())) < len(positions):
        raise UserError("one column has two roles. Name user, item and rating under `columns`.")
    return positions, feedback or (kinds[roles[0]] if roles else "events")
