"""The command lines of `noisyrec recommend`, `add-items` and `compare`."""

import argparse
import os
from pathlib import Path
from typing import Any

from noisyrec.cli.releasing import moment
from noisyrec.loading import load, search_in

_SERVICE = "noisyrec.release.service"


def add_commands(commands: Any) -> None:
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
    parser.add_argument("--as-of", type=moment, metavar="DAY", help="use only the earlier rows")
    parser.set_defaults(run=_run, code=f"{_SERVICE}.all_lists:write_lists")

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
    parser.set_defaults(run=_run, code=f"{_SERVICE}.new_items:add_items")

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
    parser.add_argument("--since", required=True, type=moment, metavar="DAY", help="the first day")
    parser.add_argument("--until", type=moment, metavar="DAY", help="the day after the last")
    parser.set_defaults(run=_run, code=f"{_SERVICE}.comparison:compare")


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


def _run(arguments: argparse.Namespace) -> None:
    search_in([str(Path.cwd())])  # A plug-in's ranker may lie there.
    given = {key: one for key, one in vars(arguments).items() if key not in ("command", "run")}
    for line in load(given.pop("code"))(**given):
        print(line, flush=True)
