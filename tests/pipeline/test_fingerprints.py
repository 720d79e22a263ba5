"""A data file's checksum is remembered, and a damaged memory of it is not believed."""

import hashlib
from pathlib import Path

import pytest

from noisyrec.pipeline.cache import fingerprints
from noisyrec.pipeline.plan.job import CACHE

CONTENT = b"user,item\n"
RIGHT = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def file(folder, monkeypatch):
    monkeypatch.setattr(fingerprints, "SETTLED_SECONDS", -60)
    Path("orders.csv").write_bytes(CONTENT)
    return Path("orders.csv")


def test_a_file_is_read_once(file, monkeypatch):
    assert fingerprints.remembered_checksum(file) == RIGHT
    monkeypatch.delattr(fingerprints, "checksum")
    assert fingerprints.remembered_checksum(file) == RIGHT


def test_a_memo_that_is_cut_or_changed_anywhere_is_rebuilt(file):
    fingerprints.remembered_checksum(file)
    [memo] = (CACHE / "checksums").iterdir()
    whole = memo.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], *(whole[:at] + b + whole[at + 1 :] for b in (b"0", b"\xff"))):
            memo.write_bytes(damaged)
            assert fingerprints.remembered_checksum(file) == RIGHT
            assert memo.read_bytes() == whole


def test_a_cache_that_cannot_be_written_does_not_stop_it(file):
    CACHE.parent.touch()
    assert fingerprints.remembered_checksum(file) == RIGHT


def test_a_folders_checksum_follows_its_parts_and_their_names_only(file):
    part = Path("orders/event=view/0.parquet")
    part.parent.mkdir(parents=True)
    part.write_bytes(b"a")
    found = [fingerprints.remembered_checksum(Path("orders"))]
    for change in (
        lambda: part.write_bytes(b"ab"),
        lambda: part.with_name("1.parquet").touch(),
        lambda: part.parent.rename("orders/event=cart"),
    ):
        change()
        found.append(fingerprints.remembered_checksum(Path("orders")))
    assert len(set(found)) == 4
    Path("orders/_SUCCESS").touch()
    assert fingerprints.remembered_checksum(Path("orders").rename("moved")) == found[-1]
