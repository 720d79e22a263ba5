"""The command line of `noisyrec release`."""

import argparse
import os
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from noisyrec.cli.arguments import add_config, add_directory
from noisyrec.config.yaml_file import config_values
from noisyrec.errors import UserError
from noisyrec.loading import load
from noisyrec.workflow_folder import default_config, workflow_folder


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "release",
        help="train a private model to ship, with a privacy card",
        description="Train the decision's setting once, on all rows, with secure noise.",
    )
    parser.add_argument("--to", required=True, type=Path, metavar="FOLDER", help="a new folder")
    parser.add_argument(
        "--first", action="store_true", help="start a ledger: these users have had no release yet"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="check all, write a draft card, and spend nothing"
    )
    parser.add_argument(
        "--as-of",
        type=moment,
        metavar="DAY",
        help="leave out the rows from this day on, and count ages from it; default: now",
    )
    add_config(parser)
    parser.add_argument("--model", help="such as Hybrid or mine:Model; it then needs no study")
    parser.add_argument(
        "--epsilon", type=float, help="for a whole user, with --model; default: the planned share"
    )
    parser.add_argument("--dataset", help="if the config has several")
    parser.add_argument("--protocol", help="whose decision and filters apply; default: the first")
    add_directory(parser)
    parser.set_defaults(run=_release)


def moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"write a day such as 2011-11-01, or a time such as 2011-11-01T18:00, not {text!r}"
        ) from None


def _release(arguments: argparse.Namespace) -> None:
    files, target = [file.absolute() for file in arguments.configfile], arguments.to.absolute()
    os.chdir(arguments.directory)
    files = files or [_unnamed_config()]
    config = load("noisyrec.config.check:check_config")(
        config_values(files, arguments.config), files
    )
    request = load("noisyrec.release.request:requested")(
        config, arguments.dataset, arguments.protocol, arguments.model, arguments.epsilon
    )
    said = load("noisyrec.release.command:release")(
        config, request, target, arguments.first, arguments.as_of, arguments.dry_run
    )
    print(*said, sep="\n")


def _unnamed_config() -> Path:
    """Return the folder's config.yaml. The shipped one counts only just after its study has run."""
    file = default_config()
    if file.resolve() != (workflow_folder() / "config.yaml").resolve():
        return file
    others = [
        other
        for other in sorted(Path().glob("*.y*ml"), key=os.path.getmtime, reverse=True)
        if other != file and re.search(rb"(?m)^\W{0,4}datasets\W", other.read_bytes())
    ]
    ran = Path("results", str(config_values([file]).get("study", file.stem)), "provenance.json")
    later_work = [*others, *Path("results").glob("*/provenance.json")]
    if ran.exists() and ran.stat().st_mtime >= max(map(os.path.getmtime, later_work)):
        return file
    if named := [*others, *([file] if Path("config.yaml").exists() else [])]:
        choices = " or ".join(f"--configfile {shlex.quote(str(other))}" for other in named)
        raise UserError(f"say whose data to release: add {choices}.")
    raise UserError(
        f"there is no config.yaml in {Path.cwd()}. Name your config with --configfile, or write "
        "one with `noisyrec init ratings.csv`."
    )
