"""Studies on the real datasets, run in this process and in a folder that is thrown away."""

import argparse
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from threadpoolctl import threadpool_limits

import noisyrec
from noisyrec.config.check import check_config
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.plan.grid import plan_study

SPARSE = {"citeulike-t": {"text": "text"}, "amazon-beauty": {"tags": "tags"}}
DATASETS = ["ml-100k", "ml-1m", *SPARSE]


def options_parser(description, datasets):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=lambda text: Path(text).absolute(),
        default="../shared/data",
        help="it has a folder for each dataset, as the tests expect them",
    )
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=datasets)
    return parser


def source_of(name, data):
    if name not in SPARSE:
        return {"path": str(data / name), "threshold": 4}
    files = {"path": "interactions.csv.gz", "items": "items.csv.gz"}
    source = {key: str(data / name / file) for key, file in files.items()}
    return source | {"features": SPARSE[name], "min_user_interactions": 5}


@contextmanager
def scratch():
    with TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
        yield


def checked(name, source, **values):
    """The config of a study of one dataset, at three seeds and without the audit."""
    usual = {"study": name, "datasets": [name], "sources": {name: source}, "delta": 1e-5}
    usual |= {"mechanisms": ["central-user"], "seeds": [0, 1, 2], "audit": {"trials": 0}}
    if name in SPARSE:
        usual["holdout"] = {"test_users": 3_000}
    Path("study.yaml").write_text(yaml.safe_dump(usual | values))
    return check_config(usual | values, [Path("study.yaml")])


def run(config):
    """Up to the study's tables."""
    plan = plan_study(config)
    for job in plan.jobs()[:-1]:
        if not job.is_done():
            run_job(job)
    return noisyrec.load(plan.folder)


def items_file(results):
    """The public columns that a study has read, as the keys of another source."""
    [file] = results.folder.parent.glob("_cache/features/*/items.parquet")
    return {"items": str(file), "features": {"genres": "tags", "year": "number"}}


def recalls(results, groups=("all",)):
    rows = results.summary.query("metric == 'recall' and group in @groups")
    return rows.pivot(index=["model", "epsilon"], columns="group", values="value")
