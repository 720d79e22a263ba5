"""Built-in datasets, fetched from a server on this machine."""

import functools
import http.server
import shutil
import threading
from dataclasses import replace

import pytest
from inprocess import plan, run
from samples import orders

from noisyrec.checksums import checksum
from noisyrec.config.datasets import DATASETS, Download
from noisyrec.errors import UserError

STUDY = {
    "datasets": ["amazon-grocery"],
    "models": ["Pop-B"],
    "sources": {"amazon-grocery": {"min_user_interactions": 5}},
}


@pytest.fixture
def offer(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    orders().assign(time=0).to_csv("served.csv", index=False, header=False)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def offer(name="served.csv", declared=None, doubtful=False):
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            origin = Download(url, declared or checksum(folder / "served.csv"), "g.csv", doubtful)
            monkeypatch.setitem(
                DATASETS, "amazon-grocery", replace(DATASETS["amazon-grocery"], origin=origin)
            )

        yield offer
        server.shutdown()


def test_a_dataset_is_fetched_once(offer):
    offer()
    assert run(**STUDY).labels("download") == ["download amazon-grocery"]
    assert run(**STUDY).ran == []


def test_offline_the_message_says_what_to_fetch_and_where_to_put_it(offer, folder):
    offer("gone.csv")
    with pytest.raises(UserError, match=r"Fetch http.*gone\.csv and put it at .*_downloads/g\.csv"):
        run(**STUDY)
    (folder / "results/_downloads").mkdir()
    shutil.copy("served.csv", "results/_downloads/g.csv")
    assert run(**STUDY).table("datasets")["rows_read"].item() == len(orders())


def test_a_wrong_checksum_is_refused(offer, folder):
    offer(declared="md5:0")
    with pytest.raises(UserError, match="wrong checksum"):
        run(**STUDY)
    assert not list(folder.glob("results/_downloads/*"))


def test_a_doubtful_checksum_only_warns_but_other_content_is_never_served_from_the_cache(
    offer, folder, caplog
):
    offer(declared="sha256:0", doubtful=True)
    first = run(**STUDY).table("datasets")
    assert "not the known sha256:0" in caplog.text
    assert run(**STUDY).ran == []
    orders()[1:].assign(time=0).to_csv("results/_downloads/g.csv", index=False, header=False)
    assert run(**STUDY).table("datasets")["rows_read"].item() == first["rows_read"].item() - 1


def test_a_dataset_without_an_address_can_be_planned_and_says_what_to_fetch(folder):
    study = {"datasets": ["lfm-user-groups"], "models": ["Pop-B"]}
    assert len(plan(**study).jobs("download")) == 4
    with pytest.raises(
        UserError, match=r"zenodo.*low_main_users\.txt.*user_events\.txt in .*lfm-user-groups"
    ):
        run(**study)
