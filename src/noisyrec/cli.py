"""The `noisyrec` command."""

import argparse
import os
import sys
from pathlib import Path

import yaml

from noisyrec.config.check import check_config, read_config
from noisyrec.errors import UserError
from noisyrec.plan.cleanup import clean
from noisyrec.plan.grid import plan_study
from noisyrec.plan.job import RESULTS
from noisyrec.plan.status import describe, last_plans
from noisyrec.starter import flags


def workflow_folder() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it at the top."""
    package = Path(__file__).parent
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="noisyrec")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run a study; takes Snakemake's arguments")
    init = commands.add_parser("init", help="write a config for a data file, and describe it")
    flags.add_flags(init)
    status = commands.add_parser("status", help="show what is done, pending and failed")
    status.add_argument("--configfile", type=Path, help="default: each study, as last started")
    cleaner = commands.add_parser("clean", help="delete the cached steps that no study uses")
    cleaner.add_argument("-n", "--dry-run", action="store_true", help="only list them")
    for command in (status, cleaner):
        command.add_argument("-d", "--directory", type=Path, default=Path(), help="working folder")
    try:
        if sys.argv[1:2] == ["run"]:
            _run(sys.argv[2:])
        arguments = parser.parse_args()
        if arguments.command == "init":
            flags.run(arguments)
        elif arguments.command == "status":
            _status(arguments.configfile, arguments.directory)
        else:
            _clean(arguments.directory, arguments.dry_run)
    except (UserError, OSError, yaml.YAMLError) as error:
        sys.exit(f"Error: {error}")


def _run(arguments: list[str]) -> None:
    folder = workflow_folder()
    # The shipped profiles and studies keep their names outside a checkout.
    shipped = {
        name: str(path)
        for path in (*folder.glob("profiles/*"), *folder.glob("studies/*"))
        if not Path(name := str(path.relative_to(folder))).exists()
    }
    arguments = [shipped.get(word, word) for word in arguments]
    # Snakemake meets a missing config with a traceback, and broken YAML without a line number.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    for file in parser.parse_known_args(arguments)[0].configfile:
        read_config(file)
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(folder / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])


def _status(configfile: Path | None, directory: Path) -> None:
    files = [configfile.absolute()] if configfile else []
    os.chdir(directory)
    plans = [plan_study(check_config(read_config(file), files)) for file in files] or last_plans()
    print("\n\n".join(map(describe, plans)) or f"No study has run in {Path.cwd()}.")


def _clean(directory: Path, dry_run: bool) -> None:
    os.chdir(directory)
    if not RESULTS.is_dir():
        raise UserError(f"there is no {RESULTS}/ in {Path.cwd()}. Name the working folder with -d.")
    unused = clean(dry_run)
    if dry_run:
        print(*unused, sep="\n", end="\n" if unused else "")
    verb = "Would free" if dry_run else "Freed"
    print(f"{verb} {sum(unused.values()) / 1e6:,.1f} MB in {len(unused)} unused steps.")
