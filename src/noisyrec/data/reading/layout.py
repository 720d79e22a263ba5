"""A file's layout: all that has to be known to read it, and which of that was guessed.

A guess looks at many users' rows, so one user could change how all the others are read. Whatever
is decided that way goes through `Layout.settle`. `init` writes those guesses into the config, and
a release refuses to go on while there is one.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from noisyrec.data.reading.columns import listed
from noisyrec.errors import UserError

# Counts those of a line's fields that name a column which is looked for. That finds the header.
Recogniser = Callable[[Sequence[str]], int]


class File(Protocol):
    """Names a file of a source, with the source's settings that apply to it."""

    @property
    def path(self) -> Path | str: ...

    @property
    def layout(self) -> Mapping[str, Any]: ...


@dataclass
class Layout:
    """Says how one file is read, by the keys of the config, and remembers what was guessed."""

    given: Mapping[str, Any]
    recognised: Recogniser
    scratch: Path
    # Whether to do without the short cuts whose use depends on other users' lines.
    strict: bool = False
    # Whether only the header and the first rows are wanted.
    names_only: bool = False
    threads: int = 1
    guesses: dict[str, Any] = field(default_factory=dict)
    # The role of each column that has one, by the column's name, once that is known.
    roles: dict[str, str] = field(default_factory=dict)

    def new_file(self, ending: str = "") -> Path:
        """Name a temporary file, which is deleted when the reading ends."""
        return self.scratch / (uuid4().hex + ending)

    def get(self, key: str, default: Any = None) -> Any:
        return self.guesses.get(key, self.given.get(key, default))

    def settle(self, key: str, guess: Callable[[], Any]) -> Any:
        """Return a setting, and guess it if it is open. A guess of None leaves it open."""
        if self.get(key) is None and (found := guess()) is not None:
            self.guesses[key] = found
        return self.get(key)


def best_fit(key: str, fits: Mapping[str, int]) -> str:
    """Guess the setting `key` as the name with the highest fit, and refuse if several have that."""
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise UserError(
            f"{listed(best)} could each hold the rows. Choose one with {setting(key, best[0])}."
        )
    return best[0]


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
