"""SLURM's programs as scripts, for what a small real cluster cannot show. They run no job."""

import shutil

# Job n is in the state of the file `state-n`, or else of `state`. An empty one is not listed.
_LIST = """
    n=0
    while read -r _; do
        n=$((n + 1)); file=state; [ -e state-$n ] && file=state-$n
        [ ! -s $file ] || echo "$n|$({show} $file)"
    done < submitted"""
PROGRAMS = {
    "sbatch": """
        echo "$SLURM_CONF" >> calls
        why=$(cat refusal)
        if [ -n "$why" ]; then echo "$why" >&2; exit 1; fi
        echo "$*" >> submitted; wc -l < submitted""",
    "squeue": _LIST.format(show="cut -d' ' -f1"),
    "sacct": """
        case "$*" in *--name\\ noisyrec) exit;; *--name*) ;; *) exit;; esac
        if [ -e outage ]; then read -r left < outage; echo $((left - 1)) > outage; fi
        [ "${left:-0}" -le 0 ] || exit 1
        [ ! -e lagging ] || exit 0
    """
    + _LIST.format(show="cat"),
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
        self.set(submitted="", calls="", refusal="", state="PENDING", min_job_age=300)

    def set(self, **files):
        for name, text in files.items():
            (self.folder / name).write_text(f"{text}\n" if text else "")

    def lines(self, name):
        return (self.folder / name).read_text().splitlines()

    def submitted(self):
        return self.lines("submitted")
