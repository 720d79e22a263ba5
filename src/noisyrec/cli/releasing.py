"""The command lines of `release`, and of `recommend`, `add-items` and `compare`, which use one."""

import argparse
import os
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from noisyrec.cli.studies import add_config, add_directory
from noisyrec.config.yaml_file import config_values
from noisyrec.errors import UserError, no_such_file
from noisyrec.loading import load, search_in
from noisyrec.workflow_folder import default_config, workflow_folder

_SERVICE = "noisyrec.release.service"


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
        type=_moment,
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

    parser = commands.add_parser(
        "recommend",
        help="write every user's list from a release",
        description="Write a list for each user in a file of orders. The lists are personal data.",
    )
    parser.add_argument("folder", type=Path, help="a release")
    _add_orders(parser)
    parser.add_argument("--to", required=True, type=Path, metavar="FILE", help=".parquet or .csv")
    parser.add_argument("--only", type=Path, metavar="FILE", help="list only these ids, one a line")
    parser.add_argument("--exclude", type=Path, metavar="FILE", help="list none of these ids")
    parser.add_argument("--as-of", type=_moment, metavar="DAY", help="use only the earlier rows")
    parser.set_defaults(run=_serve, code=f"{_SERVICE}.all_lists:write_lists")

    parser = commands.add_parser(
        "add-items",
        help="give a release a newer catalogue, at no cost in budget",
        description="Copy a release, with the items of a newer public catalogue.",
    )
    parser.add_argument("folder", type=Path, help="a release")
    parser.add_argument("items", type=Path, help="the whole catalogue, laid out as at the release")
    parser.add_argument("--to", required=True, type=Path, metavar="FOLDER", help="a new folder")
    parser.add_argument(
        "--missing", choices=["drop", "keep"], help="for items that the file lacks; default: drop"
    )
    parser.add_argument(
        "--public-catalogue",
        action="store_true",
        help="declare the file public, where the release's items were chosen privately",
    )
    parser.add_argument(
        "--configfile",
        type=Path,
        metavar="FILE",
        help="whose `where` and `drop` apply to the items",
    )
    parser.set_defaults(run=_serve, code=f"{_SERVICE}.new_items:add_items")

    parser = commands.add_parser(
        "compare",
        help="score releases and other systems' lists on later rows",
        description="Score releases, and files of lists, on what users did from a day on.",
    )
    _add_orders(parser)
    parser.add_argument(
        "contenders",
        nargs="+",
        type=Path,
        metavar="FOLDER_OR_LISTS",
        help="a release, or a file with the columns user, item, and rank or score",
    )
    parser.add_argument("--since", required=True, type=_moment, metavar="DAY", help="the first day")
    parser.add_argument("--until", type=_moment, metavar="DAY", help="the day after the last")
    parser.set_defaults(run=_serve, code=f"{_SERVICE}.comparison:compare")


def _add_orders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("orders", type=Path, help="the users' rows, laid out as the ratings file")
    parser.add_argument(
        "-k", "--k", type=_from_one, default=10, help="a list's length; default: 10"
    )
    parser.add_argument(
        "--configfile", type=Path, metavar="FILE", help="how to read them; default: config.yaml"
    )
    parser.add_argument(
        "--cores", type=_from_one, default=os.cpu_count(), metavar="N", help="default: all"
    )


def _from_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"write a whole number from 1 up, not {text!r}")
    return int(text)


def _serve(arguments: argparse.Namespace) -> None:
    search_in([str(Path.cwd())])  # A plug-in's ranker may lie there.
    given = {key: one for key, one in vars(arguments).items() if key not in ("command", "run")}
    inputs = [given.get(key) for key in ("orders", "items", "only", "exclude")]
    for path in (*inputs, *given.get("contenders", ())):
        if path and not path.exists():
            raise UserError(no_such_file(path))
    for line in load(given.pop("code"))(**given):
        print(line, flush=True)


def _moment(text: str) -> datetime:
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
