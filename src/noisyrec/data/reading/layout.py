"""A file's layout: all that has to be known to read it, and which of that was guessed.

A guess looks at many users' rows, so one user could change how all the others are read. Whatever
is decided that way goes through `Layout.settle`. `init` writes those guesses into the config, and
a release refuses to go on while there is one.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol


class File(Protocol):
    """Names a file of a source, with the source's settings that apply to it."""

    @property
    def path(self) -> Path | str: ...

    @property
    def layout(self) -> Mapping[str, Any]: ...


class Layout:
    """Gives one file's settings by their keys in the config, and remembers what was guessed."""

    def __init__(self, given: Mapping[str, Any], strict: bool = False) -> None:
        self.given = given
        # Whether to do without the short cuts whose use depends on other users' lines.
        self.strict = strict
        self.guesses: dict[str, Any] = {}
        # The role of each column that has one, by the column's name, once that is known.
        self.roles: dict[str, str] = {}

    def get(self, key: str, default: Any = None) -> Any:
        return self.guesses.get(key, self.given.get(key, default))

    def settle(self, key: str, guess: Callable[[], Any]) -> Any:
        """Return a setting, and guess it if it is open. A guess of None leaves it open."""
        if self.get(key) is None and (found := guess()) is not None:
            self.guesses[key] = found
        return self.get(key)


def setting(key: str, value: object) -> str:
    """Spell a setting as a message advises it."""
    return f"`{key}: {as_yaml(value)}`"


def config_lines(settings: Mapping[str, Any], indent: str) -> Iterator[str]:
    """Spell a source's settings as lines of a config."""
    for key, value in settings.items():
        if key == "item_file":
            yield f"{indent}{key}:"
            yield from config_lines(value, f"{indent}  ")
        else:
            yield f"{indent}{key}: {as_yaml(value)}"


def as_yaml(value: object) -> str:
    """Spell a value on one line. Text is always quoted, so that `007` and `NO` stay text."""
    if isinstance(value, Mapping):
        pairs = (f"{_key(name)}: {as_yaml(inner)}" for name, inner in value.items())
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    plain = re.fullmatch(r"(?!(?i:yes|no|on|off|true|false|null)$)[^\W\d][\w-]*", name)
    return name if plain else as_yaml(name)
