"""A user's own script, plug-in and Snakefile around the workflow."""

import json
import re
import sys

import pandas as pd
import pytest
from samples import ROOT
from workspace import SMALL_STUDY, Workspace

pytestmark = pytest.mark.slow

PLUG_IN = """
from pathlib import Path

import numpy as np


class Fixed:
    def __init__(self, rows, random):
        step = int(Path("step.txt").read_text())
        self.row = 1.0 * (np.arange(rows.shape[1]) * step % 61)

    def scores(self, users):
        return np.tile(self.row, (len(users), 1))
"""
SCRIPT = """
import json, sys
from pathlib import Path
import noisyrec

study = json.loads(Path("study.json").read_text())


def show(config, *arguments):
    results = noisyrec.run(config, cores=2, arguments=[*arguments, "--until", "aggregate"])
    print("MRR", results.summary.query("metric == 'mrr' and group == 'all'")["value"].item())


show(study)
Path("step.txt").write_text("11")
show("study.json", "-R", "train")
Path("mine.py").write_text(Path("mine.py").read_text().replace("* step", "* 7"))
show(study)
try:
    noisyrec.run(study | {"models": ["mine:Fixd"]})
except noisyrec.UserError as error:
    print("ERROR", repr(str(error)))
Path("mine.py").write_text(Path("mine.py").read_text().replace("1.0 *", "np.nan *"))
try:
    show(study)
except noisyrec.UserError as error:
    print("ERROR", repr(str(error)))
"""


def test_a_script_sees_a_forced_training_an_edited_plug_in_and_failures(tmp_path):
    space = Workspace(tmp_path / "work")
    space.checkout = space.folder
    study = SMALL_STUDY | {"models": ["mine:Fixed"], "epsilons": []}
    files = {"mine.py": PLUG_IN, "step.txt": "7", "study.json": json.dumps(study)}
    for name, text in (files | {"random.py": "raise ImportError", "script.py": SCRIPT}).items():
        (space.folder / name).write_text(text)
    output = space.call([sys.executable, "-P", "script.py"])
    first, forced, edited = re.findall(r"(?m)^MRR (.*)", output)
    assert first == edited != forced
    misspelt, failed = re.findall(r"(?m)^ERROR (.*)", output)
    assert "Did you mean 'Fixed'?" in misspelt
    assert re.search("mine:Fixed no-DP.* failed: .*NaN", failed)
    assert "\\n" not in misspelt + failed


def test_a_users_rule_is_shown_and_reruns_when_its_code_changes(finished, tmp_path):
    space = finished.copy(tmp_path / "work")
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    [example] = re.findall(r"(?s)```snakemake\n(.*?)```", page)
    snakefile, made = space.folder / "Snakefile", space.folder / "results/small/recall.csv"
    own = ["--snakefile", snakefile, "--workflow-profile", ROOT / "profiles" / "default"]
    summary = space.table("summary").query("group == 'all'").set_index("metric")["value"]
    for metric in ("recall", "arp"):
        snakefile.write_text(example.replace("'recall'", repr(metric)))
        assert space.run(*own) == {}
        assert "rule recall_table:" in space.printed
        assert pd.read_csv(made)["value"].tolist() == pytest.approx(summary[metric].tolist())
