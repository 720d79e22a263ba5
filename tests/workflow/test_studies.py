"""The paper's studies from an empty folder, and the rules that any study can use."""

import hashlib
import io
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import inprocess
import numpy as np
import pandas as pd
import pytest
import yaml
from samples import ROOT
from snakemake.utils import available_cpu_count
from workspace import BIN, Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def space(tmp_path):
    """Commands start in an empty folder."""
    space = Workspace(tmp_path)
    space.checkout = tmp_path / "empty"
    space.checkout.mkdir()
    return space


def test_the_papers_whole_study_is_planned_from_an_empty_folder(space):
    """test_results.py plans the other shipped studies, without Snakemake."""
    command = [BIN / "noisyrec", "run", "--dry-run", "--configfile", "studies/muellner2024.yaml"]
    output = space.call(command)
    assert re.search(r"(?m)^evaluate +360$", output)
    assert re.search(r"(?m)^download_ml_1m_zip +1$", output)


def invented_movielens():
    """A zip in the layout of MovieLens 1M, with 40 users and 60 films."""
    random = np.random.default_rng(0)
    pairs = np.argwhere(random.random((40, 60)) < 0.9) + 1
    files = {
        "ratings": [(user, item, random.choice([1, 5, 5]), 978300760) for user, item in pairs],
        "users": [(user, "FM"[user % 2], 25, 1, 48067) for user in range(1, 41)],
        "movies": [(item, f"Film {item} (1995)", "Drama") for item in range(1, 61)],
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, rows in files.items():
            lines = ("::".join(map(str, row)) + "\n" for row in rows)
            archive.writestr(f"ml-1m/{name}.dat", "".join(lines))
    return packed.getvalue(), len(pairs)


@pytest.fixture
def mirror(space):
    """A server on this machine. It is the proxy too, so no request can reach a publisher."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address, server.asked = f"http://127.0.0.1:{server.server_port}", []
        space.environment |= {"https_proxy": server.address, "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_the_papers_study_goes_from_a_download_to_its_report(space, mirror):
    mirror.content, rows = invented_movielens()
    checksum = f"sha256:{hashlib.sha256(mirror.content).hexdigest()}"
    source = {"url": f"{mirror.address}/films.zip", "checksum": checksum}
    smaller = {"epsilons": [1], "seeds": [0], "training": {"epochs": 2}, "audit": {"trials": 0}}
    (more := space.folder / "more.yaml").write_text(
        yaml.safe_dump(smaller | {"sources": {"ml-1m": source}})
    )
    command = [BIN / "noisyrec", "run", "--configfile", "studies/muellner2024-enmf.yaml", more]
    output = space.call(command)

    results = space.checkout / "results" / "muellner2024-enmf"
    assert output.splitlines()[-1] == f"Report: {results / 'report.html'}"
    assert mirror.asked == ["/films.zip"]
    assert pd.read_parquet(results / "datasets.parquet")["rows_read"].item() == rows
    assert "gender=F" in set(pd.read_parquet(results / "summary.parquet")["group"])
    assert checksum in (results / "provenance.json").read_text()
    log = space.checkout / re.search(r"Log: (\S+)", output)[1]
    assert f"Provided cores: {available_cpu_count()}" in log.read_text()


EVERY_STEP = {
    "datasets": ["ml-1m"],
    "protocols": ["holdout", "temporal"],
    "models": ["Hybrid", "EASE", "iALS"],
    "mechanisms": [
        {"targeted": {"attribute": "gender", "beta": [0.3]}},
        {"central-user": {"models": ["Hybrid", "iALS"]}},
    ],
    "epsilons": [1],
    "seeds": [0],
    "tuning": {"iALS": {"embedding_size": [8, 16]}},
    "rerankers": {"xquad": [0.5]},
    "attacks": ["attribute", "interaction", "relink"],
    "audit": {"trials": 100},
}


def test_every_rule_is_used_and_has_the_inputs_that_its_jobs_read(folder):
    """A rule that lacked one would start its job too early."""
    space, plan = Workspace(folder), inprocess.plan(**EVERY_STEP)
    output = space.snakemake("--dry-run", "--printshellcmds")
    rules = "".join(file.read_text() for file in (ROOT / "workflow" / "rules").iterdir())
    assert {job.rule for job in plan.jobs()} == {"download", *re.findall(r"step as (\w+)", rules)}
    given = {
        log: set(inputs.split(", ")) - {""}
        for inputs, log in re.findall(r"(?:input: (.*)\n +)?output: .*\n +log: (.*)", output)
    }
    for job in plan.jobs():
        # A recipe stands for all of its job's outputs.
        read = [path for path in job.inputs if job.rule != "aggregate" or "recipe" in path]
        assert given[job.log] == set(read), job.label
