"""Releases' folders for tests, written without the ledger or the noise."""

import tarfile
from pathlib import Path

import numpy as np
from samples import ROOT, matrix

import noisyrec
from noisyrec.serving.content import ContentRanker
from noisyrec.serving.folder import FORMAT_VERSION, StoredRelease, write_release

MODELS = ["Hybrid", "Content", "EASE", "iALS"]
# Those of the stored folders' lists.json.
HISTORIES = [["sku-02", "sku-04"], ["sku-07", "unknown"], [f"sku-{n:02}" for n in range(25)], []]


def stored(format_version):
    with tarfile.open(
        ROOT / "tests" / "stored" / f"release-format-{format_version}.tar.xz"
    ) as file:
        file.extractall(filter="data")


def released(ranker, ids, name="m", epsilon=1, card=(), model="M", **settings):
    Path(name).mkdir()
    card = dict(card, format_version=FORMAT_VERSION, model=model, items=len(ids), epsilon=epsilon)
    listed = np.ones(len(ids), bool)
    write_release(
        Path(name), StoredRelease(model, list(ids), listed, ranker, card=card, **settings)
    )
    return noisyrec.load_release(name)


def by_genre(ids=range(101, 131), **settings):
    """Every sixth item has the same genre."""
    genres = matrix(np.eye(6)[np.arange(len(ids)) % 6])
    return released(ContentRanker(genres), [str(one) for one in ids], **settings)
