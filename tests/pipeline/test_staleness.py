"""What a digest covers, and what follows a step that has run again."""

import json
import os
import py_compile
import shutil
import sys
from contextlib import chdir
from importlib import metadata
from pathlib import Path
from unittest.mock import patch

import pytest
from inprocess import pending, plan, run
from samples import SHOP, orders

import noisyrec
from noisyrec.errors import UserError
from noisyrec.pipeline.cache import recipes
from noisyrec.pipeline.cache.execute import run_job
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.cache.source_files import parse_code

READER = """
from pathlib import Path
import numpy as np

class Reader:
    def __init__(self, rows, random):
        self.totals = rows.sum(axis=0) * float(Path({!r}).read_text())

    def scores(self, users):
        return np.tile(self.totals, (len(users), 1))
"""
STUDY = SHOP | {"models": ["mine:Reader"]}
CODE = '''
def f(x):
    """What it does."""
    if x < 0:
        raise ValueError(f"{x} is too small. " + "Raise it.")
    assert x < 9, "too large"
    log.info(f"at {x}, {step()}")
    return {"two words": x}  # Why.
'''


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("# Why.", "# Because.\n\n", False),
        ("What it does.", "What it is for.", False),
        ('    """What it does."""\n', "", False),
        ("{x} is too small. ", "Below 0: {x:g}. ", False),
        ("Raise it.", "Make it larger.", False),
        ("too large", "far too large", False),
        ("at {x}", "reached {x}", False),
        ('"two words"', "'two words'", False),
        ("# Why.", "\nif __name__ == '__main__':\n    f(1)", False),
        ("x < 0", "x <= 0", True),
        ("x < 9", "x < 9.0", True),
        ("ValueError", "KeyError", True),
        ("step()", "step(2)", True),
        ("two words", "other words", True),
        ("    return", "return", True),
        ("# Why.", "\nif __name__ == '__main__':\n    pass\nelse:\n    f(1)", True),
    ],
)
def test_a_digest_covers_what_code_does_and_not_how_it_reads(old, new, counts):
    assert old in CODE
    edited = CODE.replace(old, new)
    assert (parse_code(edited.encode()).hash != parse_code(CODE.encode()).hash) == counts


def test_a_training_does_not_depend_on_the_code_of_other_steps_or_models(shop):
    [job] = plan(**SHOP, models=["ENMF"]).jobs("train")
    places = {file.name.split("/")[1].removesuffix(".py") for file in job.code}
    assert not places & {"config", "errors", "evaluation", "plan", "report", "results", "specs"}
    assert not any("lightgcn" in file.name or "perturb" in file.name for file in job.code)


def test_a_file_in_a_subfolder_of_a_modules_data_is_in_the_digest(shop):
    Path("mine_data/a").mkdir(parents=True)
    Path("mine.py").write_text(READER.format("mine_data/a/w.txt"))
    recalls = []
    for weight in ("1", "-1"):
        Path("mine_data/a/w.txt").write_text(weight)
        recalls.append(run("evaluate", **STUDY).mean("recall"))
    assert recalls[0] > recalls[1]


IMPORTS = {
    "at the top": ("import helper", "pass"),
    "in a function": ("", "import helper"),
    "from a path added in a function": ("", "sys.path.append(LIB); import helper; sys.path.pop()"),
    "by name": ("sys.path.append(LIB); helper = importlib.import_module('helper')", "pass"),
    "by file": (
        "",
        "spec = importlib.util.spec_from_file_location('h', f'{LIB}/helper.py'); "
        "spec.loader.exec_module(helper := importlib.util.module_from_spec(spec))",
    ),
}
IMPORTER = """
import importlib.util, os, sys
import numpy as np
import noisyrec

LIB = os.path.dirname(__file__) + "/lib"
{}

class Reader(noisyrec.EpochModel):
    def __init__(self, rows, random):
        {}
        self.totals, self.epochs = rows.sum(axis=0) * helper.SIGN, 0

    def train_epoch(self):
        self.epochs += 1
        if self.epochs == 2 and os.path.exists("stop"):
            raise InterruptedError
        return 0

    def scores(self, users):
        return np.tile(self.totals, (len(users), 1))
"""
TWO_EPOCHS = STUDY | {"training": {"epochs": 2, "checkpoint_seconds": 0}}


def write_importer(way, folder="."):
    """Return its helper's file, which has bytecode."""
    helper = Path(folder, "lib" if "LIB" in str(IMPORTS[way]) else ".", "helper.py")
    helper.parent.mkdir(parents=True, exist_ok=True)
    helper.write_text("SIGN = +1")
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    Path(folder, "mine.py").write_text(IMPORTER.format(*IMPORTS[way]))
    return helper


def edit_at_the_same_time_and_size(helper):
    times = helper.stat()
    helper.write_text("SIGN = -1")
    os.utime(helper, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize("way", IMPORTS)
def test_an_edited_helper_is_run_however_it_is_imported(shop, way):
    helper = write_importer(way)
    before = run("recommend", **TWO_EPOCHS).stored("recommend", "recommendations.parquet")
    edit_at_the_same_time_and_size(helper)
    after = run("recommend", **TWO_EPOCHS).stored("recommend", "recommendations.parquet")
    assert after["score"].max() <= 0 <= before["score"].min()
    helper.write_text("SIGN = -1  # A comment.")
    assert run("recommend", **TWO_EPOCHS).ran == []


@pytest.mark.parametrize(("edited", "sign"), [(False, 1), (True, -1)])
def test_a_checkpoint_of_a_helper_that_was_edited_since_is_dropped(shop, caplog, edited, sign):
    caplog.set_level("INFO")
    helper = write_importer("from a path added in a function")
    Path("stop").touch()
    with pytest.raises(InterruptedError):
        run("train", **TWO_EPOCHS)
    Path("stop").unlink()
    if edited:
        edit_at_the_same_time_and_size(helper)
    lists = run("recommend", **TWO_EPOCHS).stored("recommend", "recommendations.parquet")
    assert lists["score"].mean() * sign > 0
    assert ("resuming" in caplog.text) != edited


def test_an_edited_helper_drops_the_checkpoint_of_the_second_training_by_time_too(shop, caplog):
    caplog.set_level("INFO")
    orders().assign(time=lambda rows: 10**9 + rows.index * 37 % 1000 * 10**5).to_csv(
        "orders.csv", index=False
    )
    helper = write_importer("from a path added in a function")
    study = plan(**TWO_EPOCHS, protocols=["temporal"])
    run("perturb", **TWO_EPOCHS, protocols=["temporal"])
    job = study.jobs("train")[0]
    Path("stop").touch()
    with pytest.raises(InterruptedError):
        run_job(job)
    [first] = Path(job.folder).glob("checkpoint*")
    shutil.copy(first, first.with_suffix(".again.pt"))
    Path("stop").unlink()
    edit_at_the_same_time_and_size(helper)
    run("train", **TWO_EPOCHS, protocols=["temporal"])
    assert "resuming" not in caplog.text


def test_a_checkpoint_of_rows_that_a_forced_step_has_changed_since_is_dropped(shop, caplog):
    caplog.set_level("INFO")
    write_importer("at the top")
    Path("noise.py").write_text("def f(rows, e, r): return rows[:, ::int(open('step').read())]")
    Path("step").write_text("1")
    jobs = run("perturb", **TWO_EPOCHS, mechanisms=["noise:f"], epsilons=[1]).plan.jobs
    Path("stop").touch()
    with pytest.raises(InterruptedError):
        run_job(jobs("train")[1])
    Path("stop").unlink()
    Path("step").write_text("-1")
    run_job(jobs("perturb")[1])
    run_job(jobs("train")[1])
    assert "resuming" not in caplog.text
    assert not list(shop.glob("results/_cache/train/*/checkpoint*"))


def test_a_copy_of_a_plug_in_runs_its_own_helper(shop):
    for folder in ("first", "copy"):
        helper = write_importer("by file", folder)
    edit_at_the_same_time_and_size(helper)
    for folder in ("first", "copy"):
        sys.path.insert(0, str(shop / folder))
        assert len(run("train", **TWO_EPOCHS).labels("train")) == 1


def test_a_module_that_only_a_scripts_own_part_imports_is_not_its_code(shop):
    Path("mine.py").write_text(
        READER.format("w.txt") + "if __name__ == '__main__':\n  import helper"
    )
    Path("helper.py").write_text("A = 1")
    assert "helper.py" not in {file.name for file in plan(**STUDY).jobs("train")[0].code}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("finished")), patch.object(sys, "path", list(sys.path)):
        orders().to_csv("orders.csv", index=False)
        Path("mine.py").write_text(READER.format("w.txt"))
        Path("w.txt").write_text("1")
        return run(**STUDY)


@pytest.fixture
def finished(original, folder):
    shutil.copytree(original.root, folder, dirs_exist_ok=True)
    return run(**STUDY)


def test_whatever_follows_a_training_that_ran_again_runs_again_in_every_study(finished):
    before, other = finished.mean("recall"), {"study": "other", "decoys": 5}
    run("evaluate", **STUDY, **other)
    Path("w.txt").write_text("-1")
    run_job(finished.plan.jobs("train")[0])  # As `-R train` does, in a run that is then stopped.
    for study in ({}, other):
        found = run("evaluate", **STUDY, **study)
        assert [job.rule for job in found.ran] == ["recommend", "evaluate"]
        assert found.mean("recall") < before
    assert pending(**STUDY) == ["aggregate", "report"]


def test_deleting_a_model_reruns_nothing_until_it_is_needed(finished):
    before = finished.mean("recall")
    Path(finished.plan.jobs("train")[0].outputs[0]).unlink()
    Path("w.txt").write_text("-1")
    assert run(**STUDY).ran == []
    assert len(run("recommend", **STUDY, study="other", decoys=5).labels("train")) == 1
    assert run("evaluate", **STUDY).mean("recall") < before
    assert pending(**STUDY) == ["aggregate", "report"]


def test_lists_that_are_newer_than_a_studys_tables_are_not_served(finished):
    results = noisyrec.load(finished.folder)
    Path("w.txt").write_text("-1")
    for rule in ("train", "recommend"):
        run_job(finished.plan.jobs(rule)[0])
    with pytest.raises(UserError, match="newer than the study's tables"):
        results.lists()


def test_file_times_decide_nothing(finished):
    def pending_rules():
        return {Path(folder).parent.name for folder in Freshness(jobs).pending()}

    jobs = finished.plan.jobs()[:-1]
    for job in reversed(jobs):
        for path in job.outputs:
            shutil.move(shutil.copy(path, "copy"), path)
    assert pending_rules() == set()
    run_job(finished.plan.jobs("train")[0])
    for path in finished.plan.jobs("recommend")[0].outputs:
        Path(path).touch()
    assert pending_rules() == {"recommend", "evaluate", "aggregate"}


def test_jobs_run_where_only_our_dependencies_are_installed(shop, monkeypatch):
    """As in the environment of `--sdm conda`."""
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: real(name.replace("noisyrec", "absent")))
    monkeypatch.setattr(recipes, "version_of", recipes.version_of.__wrapped__)
    job = run("train", **SHOP | {"models": ["Pop-B"]}).plan.jobs("train")[0]
    versions = json.loads(Path(job.folder, "recipe.json").read_text())["versions"]
    assert versions["numpy"] == real("numpy")
    assert "noisyrec" not in versions
