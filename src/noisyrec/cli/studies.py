"""The command lines of `run`, `search`, `status` and `clean`, which make and keep results."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from noisyrec.cli.running import run_snakemake, snakemake_command
from noisyrec.config.yaml_file import read_config
from noisyrec.errors import UserError
from noisyrec.loading import load
from noisyrec.pipeline.cache.status import Progress, as_last_run, clean, last_started
from noisyrec.pipeline.plan.job import RESULTS

# The commands that hand their arguments on to Snakemake. Their parsers only print the help.
THROUGH_SNAKEMAKE = {
    "run": "run a study, or what is left of it",
    "search": "find the smallest ε within the tolerated loss",
}


def add_commands(commands: Any) -> None:
    for name, purpose in THROUGH_SNAKEMAKE.items():
        parser = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose.capitalize()}.",
            epilog="Any other argument of Snakemake works too. `snakemake --help` lists them.",
        )
        add_config(parser)
        add_directory(parser)
        parser.add_argument("-c", "--cores", metavar="N", help="how many to use; default: all")
        parser.add_argument("--profile", help="profiles/slurm runs the jobs on a cluster")
        if name == "run":
            parser.add_argument("-n", "--dry-run", action="store_true", help="only list the jobs")

    parser = commands.add_parser("status", help="show what is done, pending and failed")
    parser.add_argument("--configfile", type=Path, help="default: each study, as last started")
    add_directory(parser)
    parser.set_defaults(run=lambda given: _status(given.configfile, given.directory))

    parser = commands.add_parser("clean", help="delete the cached steps that no study uses")
    parser.add_argument("-n", "--dry-run", action="store_true", help="only list them")
    add_directory(parser)
    parser.set_defaults(run=lambda given: _clean(given.directory, given.dry_run))


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="the study; default: config.yaml, or else the first study",
    )
    parser.add_argument(
        "--config", nargs="+", default=[], metavar="KEY=VALUE", help="replace keys of the config"
    )


def add_directory(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-d",
        "--directory",
        type=Path,
        default=Path(),
        help="the working folder, which holds results/",
    )


def start(command: str, arguments: list[str]) -> None:
    """Start `run` or `search`, with arguments that only Snakemake reads."""
    if command == "run":
        os.execv(sys.executable, snakemake_command(arguments))
    if {"-n", "--dry-run", "--dryrun"} & set(arguments):
        raise UserError("a search chooses its runs from results, so it has no dry run.")
    # Loaded only now, as below: these libraries would slow down the other commands.
    search = load("noisyrec.cli.searching:search_with")
    search(lambda *rules: run_snakemake([*rules, *arguments]))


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
