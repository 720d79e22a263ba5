"""The command line of `noisyrec init`. Every command imports this, so it stays light."""

import argparse
import csv
import io
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from noisyrec.config.yaml_file import parse_yaml
from noisyrec.errors import UserError
from noisyrec.loading import load

_ROLES = ("user", "item", "rating", "count", "time", "order", "user_key", "item_key", "provider")
_SWITCHES = {"header": "the columns are 1, 2, ...", "quotes": "a quotation mark is plain text"}
_CONDITIONS = {"where": "keep only such rows", "drop": "leave out such rows"}
_KEYS: dict[str, dict[str, Any]] = {
    "users": {"metavar": "FILE", "help": "user attributes, which become groups"},
    "items": {"metavar": "FILE", "help": "the catalogue, with public features or a provider"},
    "valid": {"metavar": "FILE", "help": "the validation rows of a ready-made split"},
    "test": {"metavar": "FILE", "help": "its test rows; FILE then has the training rows"},
    "feedback": {"choices": ["ratings", "counts", "events"]},
    "layout": {"choices": ["rows", "lists"], "help": "lists: a user and their items on each line"},
    "separator": {"metavar": "MARK", "help": "between a line's fields; tab for a tab"},
    "skip_lines": {"type": int, "metavar": "N", "help": "the lines above the header"},
    "item_separator": {"metavar": "MARK", "help": "between several items in one cell"},
    "encoding": {"help": "such as cp1252; default: utf-8"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": ". or ,"},
    "sheet": {"metavar": "NAME", "help": "of a workbook"},
    "rows_under": {"metavar": "NAME", "help": "the key of JSON or element of XML with the rows"},
    "fill_within": {"metavar": "COLUMN", "help": "that is alike on all lines of one order"},
    "time_format": {"metavar": "FORMAT", "help": "such as %%d/%%m/%%Y"},
}
_LISTS = {
    "unrated": ("VALUES", "values that mean no rating, such as 0,-1"),
    "fill_down": ("COLUMNS", "whose empty cells repeat the one above, as in an order's lines"),
    "user_columns": ("NAMES", "for a users' file without a header, such as user,age,gender"),
    "item_columns": ("NAMES", "the same for the items' file"),
}


def add_flags(init: argparse.ArgumentParser) -> None:
    init.add_argument("path", metavar="FILE", help="ratings, play counts or events")
    init.add_argument("-o", "--output", type=Path, help="default: config.yaml, or else FILE's name")
    for role in _ROLES:
        init.add_argument(_flag(role), metavar="COLUMN", help="where it has no usual name")
    for key, options in _KEYS.items():
        init.add_argument(_flag(key), **options)
    for key, (metavar, text) in _LISTS.items():
        init.add_argument(_flag(key), type=_split, action="extend", metavar=metavar, help=text)
    for key, text in _CONDITIONS.items():
        metavar = "COLUMN=VALUES"
        init.add_argument(_flag(key), type=_condition, action="append", metavar=metavar, help=text)
    init.add_argument("--zones", type=_zones, metavar="NAME=HOURS", help="such as BST=1,IST=5.5")
    init.add_argument(
        "--features",
        type=_kinds,
        metavar="COLUMN=KIND,...",
        help="the public columns of --items, such as title=text,genres=tags; default: suggested",
    )
    init.add_argument(
        "--add-features", type=_kinds, metavar="COLUMN=KIND,...", help="beside the suggested ones"
    )
    init.add_argument(
        "--item-file",
        type=_item_setting,
        action="append",
        metavar="KEY=VALUE",
        help="a key of item_file, such as sheet=Products",
    )
    init.add_argument(
        "--public-catalogue",
        choices=["yes", "no"],
        help="whether --items would be the same without any one user",
    )
    init.add_argument("--no-time", action="store_true", help="ignore times, and split at random")
    for key, text in _SWITCHES.items():
        init.add_argument(f"--no-{key}", dest=key, action="store_false", default=None, help=text)


def run(arguments: argparse.Namespace) -> None:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    del given["command"], given["run"]
    default = Path("config.yaml")
    named = Path(Path(arguments.path).absolute().name.partition(".")[0] + ".yaml")
    target = given.pop("output", named if default.exists() else default)
    if target.exists():
        raise UserError(f"{target} exists already. Delete it, or name another file with --output.")
    for key in given.keys() & {"add_features", "public_catalogue"} if "items" not in given else ():
        raise UserError(f"{_flag(key)} is about the items file. Name that with --items.")
    answer = {"yes": True, "no": False}.get(given.pop("public_catalogue", ""))
    wishes = given.pop("add_features", {}), not given.pop("no_time"), answer
    try:
        # Loaded only now: reading needs libraries that would slow down the other commands.
        description = load("noisyrec.cli.init.start:start")(_source(given), target, *wishes)
    except UserError as error:
        raise UserError(with_flags(str(error))) from None
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Ids may be in any script.
    print(description)
    chosen = "" if target == default else f" --configfile {shlex.quote(str(target))}"
    print(f"Wrote {target}. Next: noisyrec run{chosen}")


def _source(given: dict[str, Any]) -> dict[str, Any]:
    first = {"train" if given.keys() & {"valid", "test"} else "path": given.pop("path")}
    columns = {role: given.pop(role) for role in _ROLES if role in given}
    for key in given.keys() & _CONDITIONS:
        merged: dict[str, list[str]] = {}
        for name, values in given[key]:
            merged[name] = list(dict.fromkeys([*merged.get(name, ()), *values]))
        given[key] = merged
    if "item_file" in given:
        own: dict[str, Any] = {}
        for key, value in given["item_file"]:
            own[key] = own.get(key, {}) | value if key in _CONDITIONS else value
        given["item_file"] = own
    if given.get("separator") in ("tab", "\\t"):
        given["separator"] = "\t"
    return first | given | {"columns": columns}


def with_flags(message: str) -> str:
    """Follow each setting that a message advises with its flags: there is no config to edit yet."""

    def explained(advice: re.Match[str]) -> str:
        try:
            flags = list(_flags_for(advice[1], parse_yaml(advice[2], "advice")))
        except UserError:
            flags = []
        return f"{advice[0]} ({shlex.join(flags)})" if flags else advice[0]

    return re.sub(r"`(\w+): ([^`]+)`", explained, message)


def _flags_for(key: str, value: Any) -> Iterator[str]:
    if key in _SWITCHES:
        yield f"--no-{key}"
    elif key in _KEYS:
        yield from (_flag(key), str(value))
    elif key in _LISTS:
        yield f"{_flag(key)}={_joined(value)}"
    elif key == "zones" and isinstance(value, dict):
        yield from ("--zones", ",".join(f"{name}={hours}" for name, hours in value.items()))
    elif key == "item_file" and isinstance(value, dict):
        for name, inner in value.items():
            is_condition = name in _CONDITIONS
            pairs = [f"{one}={_joined(inner[one])}" for one in inner] if is_condition else [inner]
            yield from (word for pair in pairs for word in ("--item-file", f"{name}={pair}"))
    elif key == "columns" and isinstance(value, dict):
        for role, name in value.items():
            yield from (_flag(role), str(name))
    elif key in _CONDITIONS and isinstance(value, dict):
        for name, values in value.items():
            yield from (_flag(key), f"{name}={_joined(values)}")


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _split(text: str) -> list[str]:
    """Split a text as a line of CSV: a value that holds a comma stands in double quotes."""
    return next(csv.reader([text], skipinitialspace=True)) or [""]


def _joined(values: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(values)
    return "" if values == [""] else line.getvalue()


def _zones(text: str) -> dict[str, float]:
    try:
        return {name: float(hours) for name, hours in (one.split("=") for one in _split(text))}
    except ValueError:
        raise argparse.ArgumentTypeError(f"write BST=1 or PST=-8, not {text!r}") from None


def _kinds(text: str) -> dict[str, str]:
    pairs = [one.rpartition("=") for one in _split(text) if one]
    if not all(name for name, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"write title=text,genres=tags, not {text!r}")
    return {name: kind for name, _, kind in pairs}


def _item_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write sheet=Products or keep=first, not {text!r}")
    if key in _CONDITIONS:
        return key, dict([_condition(value)])
    return key, _split(value) if key == "fill_down" else {"tab": "\t"}.get(value, value)


def _condition(text: str) -> tuple[str, list[str]]:
    name, equals, values = text.partition("=")
    if not (name and equals) or name[-1] in "<>":
        raise argparse.ArgumentTypeError(f"write event=buy,cart or 'quantity=<0', not {text!r}")
    return name, _split(values)
