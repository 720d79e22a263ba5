"""Start the server that forks local jobs, and tell it what each of them imports."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

from noisyrec.parallel import ONE_THREAD
from noisyrec.pipeline.cache.recipes import read_recipe
from noisyrec.pipeline.cache.source_files import PACKAGE, SourceFile
from noisyrec.pipeline.plan.job import BENCHMARK, Job

# Where workflow/scripts/job.py finds the server's address.
SERVER = "NOISYREC_SERVER"
# Slow to import, used by many jobs, and safe to fork once imported.
_SHARED = "cloudpickle|numba|numpy|pandas|pyarrow|pydantic|scipy|sklearn|threadpoolctl|torch"
_IMPORT = re.compile(
    rf"^(?:import|from) ((?:{_SHARED})\b[\w.]*)|^ +from (scipy[\w.]*)".encode(), re.MULTILINE
)
# What any job imports on its way, pandas's Parquet reader included.
_ALWAYS = [
    "pandas",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pandas.core.arrays.arrow.extension_types",
    "noisyrec.pipeline.cache.execute",
]
# A study has many of these. The others, and RecBole, use libraries that may not survive a fork.
_MANY = {"attack", "audit", "evaluate", "perturb", "recommend", "replay", "rerank", "train"}
_RECBOLE = f"{PACKAGE}.models.recbole"
# A job keeps the memory that it frees, since fresh pages cost a tenth of a small study's time.
_ALLOCATORS = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


@contextmanager
def job_server(jobs: Sequence[Job]) -> Iterator[None]:
    """Run the server until this block or this process ends. Its jobs end with it."""
    if sys.platform != "linux":  # macOS's own libraries do not survive a fork.
        yield
        return
    # CUDA does not either, and a download looks up the system's network settings.
    forked = [job for job in jobs if not job.uses_gpu and job.rule != "download"]
    address, (their_end, our_end) = f"noisyrec-{uuid4().hex}", os.pipe()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{address}")  # Not a file, so a kill leaves nothing behind.
        listener.listen(socket.SOMAXCONN)
        passed = listener.fileno(), their_end
        python = os.environ.get("NOISYREC_PYTHON", sys.executable)  # The jobs' own.
        command = [python, "-P", str(Path(__file__).with_name("server.py")), *map(str, passed)]
        environment = _ALLOCATORS | dict(os.environ) | ONE_THREAD
        server = subprocess.Popen(command, pass_fds=passed, env=environment)
    os.close(their_end)
    with server, os.fdopen(our_end, "w") as lifeline:
        ours = {file for job in jobs for file in _our_code(job)}
        hashes = {str(file.path): file.exact_hash for file in ours}
        modules = {job.log: _modules(job) for job in forked}
        print(json.dumps([modules, hashes]), file=lifeline, flush=True)
        os.environ[SERVER] = address
        yield


def _our_code(job: Job) -> list[SourceFile]:
    return [file for file in job.code if file.is_ours and not file.is_data]


def _modules(job: Job) -> list[str]:
    files = (file.path for file in job.code if not file.is_data)
    libraries = sorted({name for file in files for name in _imported_by(file)})
    ours = [file.module for file in _our_code(job) if job.rule in _MANY]
    return [*_ALWAYS, *libraries, *(name for name in ours if not name.startswith(_RECBOLE))]


@cache
def _imported_by(file: Path) -> list[str]:
    found = _IMPORT.findall(file.read_bytes()) if file.exists() else []
    return [(at_top or in_function).decode() for at_top, in_function in found]


def correct_benchmark(job: Job) -> None:
    """Put a forked job's own use of CPU and memory into its benchmark.

    Snakemake has measured only the process that waited for the job.
    """
    file = Path(job.folder, BENCHMARK)
    with suppress(FileNotFoundError, KeyError):
        usage = read_recipe(job.folder)["usage"]
        rows = list(csv.DictReader(file.read_text().splitlines(), delimiter="\t"))
        for row in rows:
            row |= dict.fromkeys(("max_vms", "max_uss", "max_pss", "io_in", "io_out"), "NA")
            row |= {"max_rss": usage["megabytes"], "cpu_time": usage["cpu_seconds"]}
            row["mean_load"] = f"{100 * usage['cpu_seconds'] / float(row['s']):.2f}"
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        file.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
