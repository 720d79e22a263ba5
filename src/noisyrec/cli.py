"""The `noisyrec` command."""

import argparse
import os
import shlex
import sys
from pathlib import Path

import yaml

from noisyrec import units
from noisyrec.config.check import check_config, read_config
from noisyrec.errors import UserError
from noisyrec.plan.cleanup import clean
from noisyrec.plan.grid import plan_study
from noisyrec.plan.job import RESULTS
from noisyrec.plan.status import describe, last_plans

_ROLES = ("user", "item", "rating", "count")


def workflow_folder() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it at the top."""
    package = Path(__file__).parent
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="noisyrec")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run a study; takes Snakemake's arguments")
    _add_init(commands.add_parser("init", help="write a config for a data file, and describe it"))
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
            _init(arguments)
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


def _add_init(init: argparse.ArgumentParser) -> None:
    init.add_argument("path", metavar="FILE", help="ratings, play counts or events")
    init.add_argument("-o", "--output", type=Path, help="default: config.yaml, or else FILE's name")
    init.add_argument("--users", metavar="FILE", help="user attributes, which become groups")
    init.add_argument("--items", metavar="FILE", help="item attributes, with a provider")
    for role in _ROLES:
        init.add_argument(f"--{role}", metavar="COLUMN", help="where it has no usual name")
    init.add_argument("--feedback", choices=["ratings", "counts", "events"])
    init.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    init.add_argument(
        "--no-header",
        dest="header",
        action="store_false",
        default=None,
        help="the columns are 1, 2, ...",
    )
    init.add_argument(
        "--no-quotes",
        dest="quotes",
        action="store_false",
        default=None,
        help="a quotation mark is plain text",
    )


def _init(arguments: argparse.Namespace) -> None:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    columns = {role: given.pop(role) for role in _ROLES if role in given}
    default = Path("config.yaml")
    named = Path(Path(arguments.path).name.partition(".")[0] + ".yaml")
    target = given.pop("output", named if default.exists() else default)
    if target.exists():
        raise UserError(f"{target} exists already. Delete it, or name another file with --output.")
    del given["command"]
    # Loaded only now: reading needs libraries that would slow down the other commands.
    print(units.load("noisyrec.starter:start")(given | {"columns": columns}, target))
    chosen = "" if target == default else f" --configfile {shlex.quote(str(target))}"
    print(f"Wrote {target}. Next: noisyrec run --cores all{chosen}")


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
