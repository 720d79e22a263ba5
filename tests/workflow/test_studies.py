"""Every shipped study is planned by Snakemake, from an empty folder."""

import os
import subprocess

import pytest
from samples import ROOT
from workspace import BIN

pytestmark = pytest.mark.slow

STUDIES = sorted((ROOT / "studies").glob("*.yaml"))


@pytest.mark.parametrize("study", STUDIES, ids=lambda file: file.stem)
def test_a_shipped_study_is_planned_from_an_empty_folder(study, tmp_path):
    (no_slurm := tmp_path / "no-slurm.conf").touch()
    (empty := tmp_path / "empty").mkdir()
    done = subprocess.run(
        [BIN / "noisyrec", "run", "--dry-run", "--cores", "1", "--configfile", study],
        cwd=empty,
        env=os.environ | {"SLURM_CONF": str(no_slurm)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:]
    assert "evaluate" in done.stdout
