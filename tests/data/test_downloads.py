"""Built-in datasets, fetched from a server on this machine."""

import hashlib
import http.server
import shutil
import ssl
import subprocess
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from inprocess import plan, run
from samples import orders

from noisyrec.config.datasets import DATASETS, Download
from noisyrec.data import download
from noisyrec.errors import UserError, explain

STUDY = {
    "datasets": ["amazon-grocery"],
    "models": ["Pop-B"],
    "sources": {"amazon-grocery": {"min_user_interactions": 5}},
}
ROWS = orders().assign(time=1_400_000_000).to_csv(index=False, header=False).encode()
PAGE = b"\n<!DOCTYPE html>\n<html><body>Sorry, we have moved, for good</body></html>\n"
FULL = Path("/dev/full")
RIGHT = f"sha256:{hashlib.sha256(ROWS).hexdigest()}"


@dataclass
class Reply:
    body: bytes = ROWS
    status: int = 200
    # What the header promises. Without it, the body ends when the connection does.
    length: int | None = None
    stalls: bool = False


CUT = Reply(ROWS[:999], length=len(ROWS))
STALLED = Reply(ROWS[:999], length=len(ROWS), stalls=True)
HALF_THE_LINES = b"".join(ROWS.splitlines(keepends=True)[:500])


class Handler(http.server.BaseHTTPRequestHandler):
    """Gives the server's replies in turn, and then repeats the last."""

    def do_GET(self):
        replies, self.server.asked = self.server.replies, self.server.asked + 1
        reply = replies[min(self.server.asked, len(replies)) - 1]
        self.server.agent = self.headers["User-Agent"]
        if reply.status:
            self.send_response(reply.status)
            if reply.length:
                self.send_header("Content-Length", str(reply.length))
            self.end_headers()
            self.wfile.write(reply.body)
        if reply.stalls:
            self.rfile.read()  # Until the client gives up.

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture
def offer(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def offer(*replies, declared=RIGHT):
            server.replies, server.asked = replies or [Reply()], 0
            if any(reply.stalls for reply in replies):
                monkeypatch.setattr(download, "STALL_SECONDS", 0.3)
            url = f"http://127.0.0.1:{server.server_port}/served.csv"
            origin = Download(url, declared, "g.csv")
            monkeypatch.setitem(
                DATASETS, "amazon-grocery", replace(DATASETS["amazon-grocery"], origin=origin)
            )
            return server

        yield offer
        server.shutdown()


def kept(folder):
    return [file.read_bytes() for file in folder.rglob("g.csv")]


def rows_read(study):
    return run("preprocess", **study).stored("preprocess", "row_counts.json")["rows_read"]


def test_a_dataset_is_fetched_once(offer):
    offer()
    assert run("preprocess", **STUDY).labels("download") == ["download amazon-grocery"]
    assert run("preprocess", **STUDY).ran == []


def test_a_download_names_itself(offer):
    server = offer()
    run(until="download", **STUDY)
    assert server.agent.startswith("noisyrec")


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes its certificate with openssl")
@pytest.mark.parametrize(
    ("trusted", "cause"), [(True, "certificate has expired"), (False, "self.signed.*")]
)
def test_a_bad_certificate_is_named(folder, monkeypatch, trusted, cause):
    Path("issued").touch()
    Path("ca.cnf").write_text(
        "[ca]\ndefault_ca=own\n[own]\ndatabase=issued\nserial=serial\nnew_certs_dir=.\n"
        "default_md=sha256\npolicy=names\nx509_extensions=host\n"
        "[names]\ncommonName=supplied\n[host]\nsubjectAltName=DNS:localhost\n"
    )
    end = "20200102000000Z" if trusted else "20990101000000Z"
    for command in (
        "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
        "-subj /CN=localhost -out request.pem",
        "ca -batch -config ca.cnf -selfsign -create_serial -keyfile key.pem -in request.pem "
        f"-startdate 20200101000000Z -enddate {end} -out certificate.pem",
    ):
        subprocess.run(["openssl", *command.split()], check=True, capture_output=True)
    monkeypatch.setenv("no_proxy", "localhost")
    if trusted:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "certificate.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        monkeypatch.setattr(download, "RETRIES", 0)
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"https://localhost:{server.server_port}/g.csv"
        message = rf"the server's certificate is not trusted \({cause}\). Fetch .* `path`"
        with pytest.raises(UserError, match=message):
            download.download(url, RIGHT, target=Path("g.csv"), names=[], folder=folder)


def test_the_message_for_a_missing_file_says_where_to_put_it(offer, folder):
    offer(Reply(PAGE, 404))
    message = r"the server answered 404 Not Found\. Fetch http.* at .*_downloads/g\.csv"
    with pytest.raises(UserError, match=message):
        run(**STUDY)
    (folder / "results/_downloads").mkdir()
    (folder / "results/_downloads/g.csv").write_bytes(ROWS)
    assert rows_read(STUDY) == len(orders())


@pytest.mark.parametrize(
    "mishap",
    [Reply(PAGE, 503), Reply(b"", 429), CUT, STALLED, Reply(PAGE), Reply(HALF_THE_LINES)],
    ids=["503", "429", "cut", "stall", "page", "cut unannounced, after a line"],
)
def test_a_mishap_is_followed_by_another_try(offer, folder, mishap):
    offer(mishap, Reply())
    run(until="download", **STUDY)
    assert kept(folder) == [ROWS]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(PAGE, 503), "4 times: the server answered 503 Service Unavailable"),
        (CUT, "4 times: the connection broke before the end"),
        (STALLED, "4 times: the server sent nothing for 0.3 s"),
        (Reply(status=0, stalls=True), "4 times: the server sent nothing for 0.3 s"),
        (Reply(status=0), r"4 times: no connection \(Remote end closed"),
        (Reply(PAGE), "4 times: the server sent a web page"),
        (Reply(ROWS[:-3]), "does not match the known hash"),
        (Reply(b""), "does not match the known hash"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lasting_fault_is_named_and_leaves_nothing_behind(offer, folder, reply, message):
    offer(reply)
    with pytest.raises(UserError, match=message) as raised:
        run(**STUDY)
    assert "\n" not in str(raised.value)
    assert kept(folder) == []
    offer()
    run(until="download", **STUDY)
    assert kept(folder) == [ROWS]


def test_a_wrong_checksum_is_refused(offer, folder):
    offer(declared="md5:0")
    with pytest.raises(UserError, match=f"got {hashlib.md5(ROWS).hexdigest()}.* `checksum`"):
        run(**STUDY)
    assert kept(folder) == []


def test_a_full_disk_is_named_and_not_tried_again(offer, monkeypatch):
    server = offer()
    monkeypatch.setattr("pooch.downloaders.open", lambda *_: FULL.open("wb"), raising=False)
    with pytest.raises(OSError, match="No space") as raised:
        run(**STUDY)
    assert explain(raised.value).startswith("the disk is full")
    assert server.asked == 1


def test_another_file_that_was_saved_by_hand_does_not_stand_in_for_the_data(offer, folder):
    offer()
    saved = folder / "results/_downloads/g.csv"
    saved.parent.mkdir(parents=True)
    saved.write_bytes(HALF_THE_LINES)
    with pytest.raises(UserError, match=r"g\.csv: its checksum is not .* delete it first"):
        run(**STUDY)
    saved.unlink()
    assert rows_read(STUDY) == len(orders())


def test_others_may_read_a_download_as_they_may_any_file(offer, folder):
    offer()
    run(until="download", **STUDY)
    assert Path("results/_downloads/g.csv").stat().st_mode == Path("study.yaml").stat().st_mode


def test_a_dataset_without_an_address_can_be_planned_and_says_what_to_fetch(folder):
    study = {"datasets": ["lfm-user-groups"], "models": ["Pop-B"]}
    assert len(plan(**study).jobs("download")) == 4
    with pytest.raises(
        UserError, match=r"zenodo.*low_main_users\.txt.*user_events\.txt in .*lfm-user-groups"
    ):
        run(**study)


def test_a_mirror_with_other_content_needs_its_checksum_and_is_kept_apart(offer, folder):
    def with_source(**source):
        return STUDY | {"sources": {"amazon-grocery": {"min_user_interactions": 5} | source}}

    offer()
    run(until="download", **STUDY)
    server = offer(Reply(HALF_THE_LINES))
    url = f"http://127.0.0.1:{server.server_port}/mirror.csv"
    assert run(until="download", **with_source(url=url)).ran == []
    checksum = f"md5:{hashlib.md5(HALF_THE_LINES).hexdigest()}"
    assert rows_read(with_source(url=url, checksum=checksum)) == 500
    assert sorted(kept(folder)) == [HALF_THE_LINES, ROWS]


@pytest.mark.parametrize(
    ("dataset", "source", "message"),
    [
        ("ml-1m", {"url": "http://ann:secret@127.0.0.1/a.zip"}, r"password in ~/\.netrc"),
        ("ml-1m", {"checksum": "c4d9"}, "should be sha256: or md5:"),
        ("ml-100k", {"url": "http://127.0.0.1/a.zip"}, "name your file as `path`"),
    ],
)
def test_a_wrong_mirror_is_refused(folder, dataset, source, message):
    with pytest.raises(UserError, match=message) as raised:
        plan(datasets=[dataset], models=["Pop-B"], sources={dataset: source})
    assert "secret" not in str(raised.value)
