"""The command line of `noisyrec init`. Every command imports this, so it stays light."""

import argparse
import csv
import io
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from noisyrec.config.yaml_file import parse_yaml
from noisyrec.errors import UserError
from noisyrec.loading import load

_ROLES = ("user", "item", "rating", "count", "time", "order", "user_key", "item_key", "provider")
_SWITCHES = {"header": "the columns are 1, 2, ...", "quotes": "a quotation mark is plain text"}


def _split(text: str) -> list[str]:
    """Split a text as a line of CSV: a value that holds a comma stands in double quotes."""
    return next(csv.reader([text], skipinitialspace=True)) or [""]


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


def _condition(text: str) -> dict[str, list[str]]:
    name, equals, values = text.partition("=")
    if not (name and equals) or name[-1] in "<>":
        raise argparse.ArgumentTypeError(f"write event=buy,cart or 'quantity=<0', not {text!r}")
    return {name: _split(values)}


def _mark(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


def _item_setting(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write sheet=Products or keep=first, not {text!r}")
    parsers: dict[str, Any] = {"where": _condition, "drop": _condition, "fill_down": _split}
    return {key: parsers.get(key, _mark if key == "separator" else str)(value)}


_KEYS: dict[str, dict[str, Any]] = {
    "users": {"metavar": "FILE", "help": "user attributes, which become groups"},
    "items": {"metavar": "FILE", "help": "the catalogue, with public features or a provider"},
    "valid": {"metavar": "FILE", "help": "the validation rows of a ready-made split"},
    "test": {"metavar": "FILE", "help": "its test rows; FILE then has the training rows"},
    "feedback": {"choices": ["ratings", "counts", "events"]},
    "layout": {"choices": ["rows", "lists"], "help": "lists: a user and their items on each line"},
    "separator": {"type": _mark, "metavar": "MARK", "help": "between fields; tab for a tab"},
    "skip_lines": {"type": int, "metavar": "N", "help": "the lines above the header"},
    "item_separator": {"metavar": "MARK", "help": "between several items in one cell"},
    "encoding": {"help": "such as cp1252; default: utf-8"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": ". or ,"},
    "sheet": {"metavar": "NAME", "help": "of a workbook"},
    "rows_under": {"metavar": "NAME", "help": "the key of JSON or element of XML with the rows"},
    "fill_within": {"metavar": "COLUMN", "help": "that is alike on all lines of one order"},
    "time_format": {"metavar": "FORMAT", "help": "such as %%d/%%m/%%Y"},
    "public_catalogue": {
        "choices": ["yes", "no"],
        "help": "whether --items would be the same without any one user",
    },
}
_REPEATABLE: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "unrated": (_split, "VALUES", "values that mean no rating, such as 0,-1"),
    "fill_down": (_split, "COLUMNS", "whose empty cells repeat the one above, as in an order"),
    "user_columns": (_split, "NAMES", "of a users' file without a header, such as user,age,gender"),
    "item_columns": (_split, "NAMES", "the same for the items' file"),
    "where": (_condition, "COLUMN=VALUES", "keep only such rows"),
    "drop": (_condition, "COLUMN=VALUES", "leave out such rows"),
    "zones": (_zones, "NAME=HOURS", "such as BST=1,IST=5.5"),
    "features": (_kinds, "COLUMN=KIND,...", "the public columns of --items, such as title=text"),
    "add_features": (_kinds, "COLUMN=KIND,...", "public columns beside those that init suggests"),
    "item_file": (_item_setting, "KEY=VALUE", "a key of item_file, such as sheet=Products"),
}


class _Gather(argparse.Action):
    """Joins what a flag gives with what it gave before, so that it may be repeated."""

    def __call__(self, parser: Any, found: Any, value: Any, flag: str | None = None) -> None:
        setattr(found, self.dest, _gathered(getattr(found, self.dest), value))


def _gathered(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return old | {key: _gathered(old.get(key), value) for key, value in new.items()}
    return old + [one for one in new if one not in old] if isinstance(old, list) else new


def add_flags(init: argparse.ArgumentParser) -> None:
    init.add_argument("path", metavar="FILE", help="ratings, play counts or events")
    init.add_argument("-o", "--output", type=Path, help="default: config.yaml, or else FILE's name")
    for role in _ROLES:
        init.add_argument(_flag(role), metavar="COLUMN", help="where it has no usual name")
    for key, options in _KEYS.items():
        init.add_argument(_flag(key), **options)
    for key, (parse, metavar, text) in _REPEATABLE.items():
        init.add_argument(_flag(key), type=parse, action=_Gather, metavar=metavar, help=text)
    for key, text in _SWITCHES.items():
        init.add_argument(f"--no-{key}", dest=key, action="store_false", default=None, help=text)
    init.add_argument("--no-time", action="store_true", help="ignore times, and split at random")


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
    first = {"train" if given.keys() & {"valid", "test"} else "path": given.pop("path")}
    columns = {role: given.pop(role) for role in _ROLES if role in given}
    try:
        # Loaded only now: reading needs libraries that would slow down the other commands.
        start = load("noisyrec.cli.init.start:start")
        description = start(first | given | {"columns": columns}, target, *wishes)
    except UserError as error:
        raise UserError(with_flags(str(error))) from None
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Ids may be in any script.
    print(description)
    chosen = "" if target == default else f" --configfile {shlex.quote(str(target))}"
    print(f"Wrote {target}. Next: noisyrec run{chosen}")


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
    elif key == "columns" and isinstance(value, dict):
        yield from (word for role, name in value.items() for word in (_flag(role), str(name)))
    elif key in _KEYS or key in _REPEATABLE:
        for text in spelled(value):
            # After a space, a list such as -1,0 would be taken for a flag.
            yield from [f"{_flag(key)}={text}"] if isinstance(value, list) else [_flag(key), text]


def spelled(value: Any) -> list[str]:
    """Spell a setting's value as a flag takes it, with one text for each use of the flag."""
    if isinstance(value, dict):
        return [f"{key}={text}" for key, inner in value.items() for text in spelled(inner)]
    if not isinstance(value, list):
        return [str(value)]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value)
    return ["" if value == [""] else line.getvalue()]


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
