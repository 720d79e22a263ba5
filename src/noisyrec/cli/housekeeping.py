"""Define the commands `status` and `clean`, which look after a folder's results."""

import os
from pathlib import Path
from typing import Any

from noisyrec.cli.arguments import add_directory
from noisyrec.config.yaml_file import read_config
from noisyrec.errors import UserError
from noisyrec.loading import load
from noisyrec.pipeline.cache.cleanup import clean
from noisyrec.pipeline.cache.status import Progress, as_last_run, last_started
from noisyrec.pipeline.plan.job import RESULTS


def add_commands(commands: Any) -> None:
    status = commands.add_parser("status", help="show what is done, pending and failed")
    status.add_argument("--configfile", type=Path, help="default: each study, as last started")
    add_directory(status)
    status.set_defaults(run=lambda given: _status(given.configfile, given.directory))
    cleaner = commands.add_parser("clean", help="delete the cached steps that no study uses")
    cleaner.add_argument("-n", "--dry-run", action="store_true", help="only list them")
    add_directory(cleaner)
    cleaner.set_defaults(run=lambda given: _clean(given.directory, given.dry_run))


def _status(configfile: Path | None, directory: Path) -> None:
    file = configfile and configfile.absolute()
    os.chdir(directory)
    if file:
        config = load("noisyrec.config.check:check_config")(read_config(file), [file])
        plan = load("noisyrec.pipeline.plan.grid:plan_study")(as_last_run(config))
    studies = [Progress(plan.study, plan.jobs())] if file else last_started()
    print(
        "\n\n".join(study.describe() for study in studies) or f"No study has run in {Path.cwd()}."
    )


def _clean(directory: Path, dry_run: bool) -> None:
    os.chdir(directory)
    if not RESULTS.is_dir():
        raise UserError(f"there is no {RESULTS}/ in {Path.cwd()}. Name the working folder with -d.")
    unused = clean(dry_run)
    if dry_run:
        print(*unused, sep="\n", end="\n" if unused else "")
    verb = "Would free" if dry_run else "Freed"
    print(f"{verb} {sum(unused.values()) / 1e6:,.1f} MB in {len(unused)} unused steps.")
