"""`noisyrec add-items`: a copy of a release with a newer catalogue. It reads no user's rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from noisyrec.config.locations import DataFile, data_files
from noisyrec.data.items.features import Encoding
from noisyrec.data.items.item_file import open_items
from noisyrec.data.items.matching import mismatch
from noisyrec.data.reading.columns import matches, shown
from noisyrec.data.sources import load_items
from noisyrec.errors import UserError, naming
from noisyrec.release.new_folder import require_free, write_folder
from noisyrec.release.service.orders import config_for
from noisyrec.serving.folder import StoredRelease, read_release
from noisyrec.serving.inputs import UNKNOWN

# Where a file lacks more of the listed items, it is more likely a mistake than a new catalogue.
MOST_GONE = 0.5
_OF_ONE_EXPORT = ("separator", "skip_lines")
_CONDITION = (
    "A list of items was added later, without noise. Whoever added it took that list as public: "
    "it has to be the same whoever is in the data."
)


def add_items(
    folder: Path,
    items: Path,
    to: Path,
    missing: str | None,
    public_catalogue: bool,
    configfile: Path | None,
) -> Iterator[str]:
    """Write the new release to the folder `to`, and yield what to tell the user."""
    old = read_release(folder)
    require_free(to)
    catalogue, card = _catalogue_of(old, folder, public_catalogue), dict(old.card)
    table = _read(items, catalogue["layout"] | _filters(catalogue, card, items, configfile))
    numbers = old.numbers.of(table.index)
    # Of `101` and `101.0` in one file, only the exact spelling is the old item.
    numbers[pd.Index(numbers).duplicated(keep=False) & ~table.index.isin(old.ids)] = UNKNOWN
    is_new, n_old = numbers == UNKNOWN, len(old.ids)
    numbers[is_new] = n_old + np.arange(is_new.sum())
    ids = [*old.ids, *table.index[is_new]]
    was_listed = np.pad(old.listed, (0, len(ids) - n_old))
    listed = np.isin(np.arange(len(ids)), numbers) | (was_listed & (missing == "keep"))
    added, gone = int((listed & ~was_listed).sum()), int((was_listed & ~listed).sum())
    if gone > MOST_GONE * was_listed.sum() and not missing:
        raise UserError(
            f"{items} lacks {gone:,} of the release's {was_listed.sum():,} items. "
            f"{mismatch(pd.Index(old.ids), table.index)} If it holds only new items, add "
            "--missing keep. If the others are gone, add --missing drop."
        )
    with naming(items):
        encoded = Encoding(catalogue["encoding"]).encode(table)
    # An item that the file lacks keeps its features, since histories still hold it.
    kept = getattr(old.ranker, "features", csr_array((n_old, encoded.shape[1]), dtype=np.float32))
    places = np.arange(len(ids))
    places[numbers] = n_old + np.arange(len(table))
    ranker = old.ranker.with_items(len(ids), vstack([kept, encoded], format="csr")[places])

    change = (
        f"On {datetime.now(UTC):%Y-%m-%d} it took a newer list of items, which its maker declared "
        f"public: {added:,} were added, and {gone:,} are no longer listed. That read no user's "
        "data, so ε and δ are unchanged."
    )
    if card["catalogue"] != "the items file":
        card |= {"catalogue": "the items file", "conditions": [*card["conditions"], _CONDITION]}
    card["catalogue_changes"] = [*card.get("catalogue_changes", []), change]
    card["items"] = int(listed.sum())
    new = replace(old, ids=ids, listed=listed, ranker=ranker, catalogue=catalogue, card=card)
    write_folder(to, new)
    yield (
        f"Wrote {to}, which lists {listed.sum():,} items: {added:,} were added, and {gone:,} are "
        "gone. No budget was spent."
    )
    if hasattr(old.ranker, "features") and encoded.shape[1]:
        if blank := int((np.diff(encoded.indptr)[is_new] == 0).sum()):
            yield f"{blank:,} new items have no feature that the release knows, so they rank low."
    elif is_new.any() and card["epsilon"]:
        yield f"This {old.model} reads no features, so new items rank low until a new release."
    yield f"Card: {to / 'card.html'}"


def _catalogue_of(release: StoredRelease, folder: Path, declared_public: bool) -> dict[str, Any]:
    """Return how the release reads and encodes items, once the new file is known to be public."""
    if release.format_version == 1:
        raise UserError(
            f"{folder} is of format 1, which does not store how its items were read and encoded. "
            "It still serves, and `exclude` keeps items out of its lists. Your next release can "
            "take new items."
        )
    catalogue = release.catalogue or {"public": False, "encoding": [], "layout": {"features": {}}}
    if not (catalogue["public"] or declared_public):
        raise UserError(
            f"the items of {folder} were chosen privately, and add-items publishes every item of "
            "its file without noise. If that list would be the same whoever your users are, add "
            "--public-catalogue. If it is made from their orders, make a new release instead."
        )
    return catalogue | {"public": True}


def _filters(
    catalogue: dict[str, Any], card: dict[str, Any], items: Path, configfile: Path | None
) -> dict[str, Any]:
    """Return the config's `where` and `drop` for the items, which a public folder may not hold."""
    if not (configfile or catalogue["layout"].get("filtered")):
        return {}
    if not (config := config_for(configfile, card["dataset"], "items", items)):
        raise UserError(
            "the release left some items out with `where` or `drop`, and does not store those "
            "rules. Name its config with --configfile, so that they apply to the new file too."
        )
    [(dataset, source)] = config.sources.items()
    layout = data_files(dataset, source).items[0].layout
    return {key: layout[key] for key in ("where", "drop") if key in layout}


def _read(path: Path, layout: dict[str, Any]) -> pd.DataFrame:
    if not layout.get("built_in"):
        # A newer export may be saved in another way, and a guess about public data harms nobody.
        layout = {key: one for key, one in layout.items() if key not in _OF_ONE_EXPORT}
    file = DataFile(path, layout)
    with open_items(file) as (_, names):
        for at in matches("user", names, {}):
            raise UserError(
                f"its column {shown(names[at])} seems to name users, so it is no public catalogue. "
                "Name a list of your products, or remove that column."
            )
    return load_items(file)
