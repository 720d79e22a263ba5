"""A split that comes as files: training rows first, and then the held-out ones."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from noisyrec.data.interactions import Interactions
from noisyrec.data.splits.positives import Selection
from noisyrec.data.splits.split import PARTS, TEST
from noisyrec.errors import UserError

Files = Sequence[Mapping[str, Any]]
# With fewer, it may be chance that none of a file's items is in the other.
_ENOUGH_IDS = 5


def parts_of(chosen: Selection, files: Files) -> np.ndarray:
    """Return each row's part, which is that of the file that it came from."""
    parts = np.array([PARTS.index(file["part"]) for file in files], np.int8)[chosen.rows.origins]
    if not (parts == TEST).any():
        raise UserError("no test row is left: each is filtered out, or is also trained on.")
    return parts


def unseen_in_files(chosen: Selection, parts: np.ndarray) -> list[str]:
    """Return warnings of held-out rows that can say nothing of a model."""
    warnings, (users, items) = [], chosen.unseen(parts).values()
    if users or items:
        warnings.append(
            f"Training lacks {users:,} of the test rows' users and {items:,} of their items. "
            "Their rows count, though no model has learnt anything of them."
        )
    if repeats := chosen.row_counts["rows_in_earlier_part"]:
        warnings.append(f"{repeats:,} held-out rows repeat an earlier pair, and are left out.")
    return warnings


def refuse_other_spellings(data: Interactions, files: Files) -> None:
    """Refuse files that spell the same ids differently, such as `12` and `12.0`."""
    rows, paths = data.rows, [file["path"] for file in files]
    for origin, path in enumerate(paths[1:], 1):
        for role, ids, numbers in data.sides():
            trained, own = (_ids_in(ids, numbers[rows.origins == one]) for one in (0, origin))
            lacking = sorted(set(own) - set(trained))
            by_core = {_core(text): text for text in trained}
            twins = [(text, by_core[_core(text)]) for text in lacking if _core(text) in by_core]
            if role == "item" and len(lacking) == len(own) >= _ENOUGH_IDS:
                twins = twins or [(own[0], trained[0])]
            elif 2 * len(twins) <= len(own):
                continue
            raise UserError(
                f"{path} has {role}s such as {twins[0][0]!r}, where {paths[0]} has "
                f"{twins[0][1]!r}. Ids are text, so they do not match. Write both files with the "
                "same spelling; in pandas, read the ids with dtype=str."
            )


def _ids_in(ids: pa.Array, numbers: np.ndarray) -> list[str]:
    return ids.filter(np.bincount(numbers, minlength=len(ids)) > 0).to_pylist()


def _core(text: str) -> str:
    """Return what stays of an id if a program takes it for a number, or changes its case."""
    return re.sub(r"^0+(?=.)|[.,]0+$", "", text.casefold())
