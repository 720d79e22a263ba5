"""SLURM's programs as scripts, for what a one-node cluster cannot show. They run no job."""

import shutil

_LIST = 'n=0; while read -r _; do n=$((n + 1)); echo "$n|$({state})"; done < submitted'
PROGRAMS = {
    "sbatch": """
        if [ -e refusal ]; then cat refusal >&2; exit 1; fi
        echo "$*" >> submitted; wc -l < submitted""",
    "squeue": _LIST.format(state="cut -d' ' -f1 state"),
    "sacct": """
        case "$*" in *--name\\ noisyrec) exit;; *--name*) ;; *) exit;; esac
        if [ -e outage ]; then read -r left < outage; echo $((left - 1)) > outage; fi
        [ "${left:-0}" -le 0 ] || exit 1
    """
    + _LIST.format(state="cat state"),
    "sacctmgr": "echo lab",
    "scontrol": "echo MinJobAge = $(cat min_job_age) sec",
    "sinfo": "echo 'main*'",
    "scancel": "echo CANCELLED > state",
}


class StandIns:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in PROGRAMS.items():
            (folder / name).write_text(f"#!/bin/sh\ncd '{folder}'\n{text}\n")
            (folder / name).chmod(0o755)
        # Nothing else is on the path, so that no real SLURM is ever asked.
        for name in ("bash", "cat", "cut", "wc", "which"):
            (folder / name).symlink_to(shutil.which(name))
        self.set(submitted="", state="PENDING", min_job_age=300)

    def set(self, **files):
        for name, text in files.items():
            (self.folder / name).write_text(f"{text}\n" if text else "")

    def submitted(self):
        return (self.folder / "submitted").read_text().splitlines()
