"""The command line of `noisyrec init`. Every command imports this, so it stays light."""

import argparse
import shlex
from pathlib import Path

from noisyrec.errors import UserError
from noisyrec.loading import load

_ROLES = ("user", "item", "rating", "count")


def add_flags(init: argparse.ArgumentParser) -> None:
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


def run(arguments: argparse.Namespace) -> None:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    columns = {role: given.pop(role) for role in _ROLES if role in given}
    default = Path("config.yaml")
    named = Path(Path(arguments.path).name.partition(".")[0] + ".yaml")
    target = given.pop("output", named if default.exists() else default)
    if target.exists():
        raise UserError(f"{target} exists already. Delete it, or name another file with --output.")
    del given["command"]
    # Loaded only now: reading needs libraries that would slow down the other commands.
    print(load("noisyrec.starter.start:start")(given | {"columns": columns}, target))
    chosen = "" if target == default else f" --configfile {shlex.quote(str(target))}"
    print(f"Wrote {target}. Next: noisyrec run --cores all{chosen}")
