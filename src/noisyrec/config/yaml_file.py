"""Reading a config's YAML, with each value as it was typed and within limits on its size."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from noisyrec.errors import UserError, no_such_file

# The largest shipped study has 1,500 characters, nested 5 deep.
MAX_CHARACTERS = 200_000
MAX_DEPTH = 20


def config_values(files: Sequence[str | Path], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """Merge the files, and then the `key=value` entries of --config, as Snakemake does."""
    values: dict[str, Any] = {}
    for layer in [*(read_config(Path(file)) for file in files), *map(_override, overrides)]:
        values = _merged(values, layer)
    return values


def read_config(file: Path) -> dict[str, Any]:
    try:
        with file.open(encoding="utf-8") as opened:
            text = opened.read(MAX_CHARACTERS + 1)
    except FileNotFoundError:
        raise UserError(no_such_file(file)) from None
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}. Name a YAML file that you can read.") from None
    except UnicodeDecodeError:
        raise UserError(f"{file}: save the file as UTF-8.") from None
    values = _parsed(text, str(file))
    if not isinstance(values, dict):
        raise UserError(f"{file}: a config is made of `key: value` lines, as in config.yaml.")
    return values


def _override(entry: str) -> dict[str, Any]:
    key, equals, text = entry.partition("=")
    if not equals:
        raise UserError(f"--config {entry}: write key=value, such as 'seeds=[0, 1]'.")
    return {key: _parsed(text, f"--config {key}")}


def _merged(old: Any, new: Any) -> Any:
    """A new mapping each time, since aliases make several places share one."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}


def _parsed(text: str, source: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"{source}: a config may have {MAX_CHARACTERS:,} characters at most. Split the study."
        )
    try:
        return yaml.load(text, _Loader)
    except _Refused as refused:
        raise UserError(f"{source}, line {refused.line}: {refused}") from None
    except yaml.MarkedYAMLError as error:
        line, problem = error.problem_mark.line + 1 if error.problem_mark else 1, error.problem
    except yaml.reader.ReaderError as error:
        line, problem = text.count("\n", 0, error.position) + 1, error.reason
    raise UserError(f"{source}, line {line}: this is not valid YAML: {problem}.")


class _Refused(Exception):
    def __init__(self, place: yaml.Node | yaml.Event, message: str) -> None:
        super().__init__(message)
        self.line = place.start_mark.line + 1 if place.start_mark else 1


class _AsTyped:
    """A number that becomes what was typed where text is expected: `study: 1.10`."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Whole(_AsTyped, int):
    pass


class _Real(_AsTyped, float):
    pass


class _Loader(yaml.SafeLoader):
    """Without YAML 1.1's octal numbers (`010`), base-60 numbers (`1:5`) and dates."""

    _depth = _size = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        _check_depth(self.peek_event(), self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        self._check(node, 0)
        return super().construct_document(node)

    def _check(self, node: yaml.Node, depth: int) -> None:
        """Walk the config with its aliases written out, as everything that reads it will."""
        _check_depth(node, depth)
        self._size += max(1, len(node.value)) if isinstance(node, yaml.ScalarNode) else 1
        if self._size > MAX_CHARACTERS:
            raise _Refused(
                node,
                f"with its aliases written out, the config has over {MAX_CHARACTERS:,} "
                "characters, which is the limit. Use fewer aliases.",
            )
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check(item, depth + 1)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _Refused(key, "a key should be one name. Give each its own entry.")
                # YAML would keep the last of them, and say nothing.
                if key.value in seen:
                    raise _Refused(key, f"{key.value!r} is given twice. Merge the two.")
                seen.add(key.value)
                self._check(key, depth + 1)
                self._check(value, depth + 1)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            # PyYAML lets these through for `2024-13-01`, `!!bool maybe` or 5,000 digits.
            kind, shown = node.tag.rpartition(":")[2], str(node.value)[:40]
            raise _Refused(
                node, f"{shown!r} is not a valid {kind}. If it is text, put it in quotes."
            ) from None

    def _number(self, node: yaml.ScalarNode) -> int | float | str:
        text = node.value
        if ":" in text:
            return text
        number: _Whole | _Real
        if node.tag.endswith("float"):
            plain = self.construct_yaml_float(node)
            number = _Real(plain)
        else:
            digits = text.replace("_", "")
            plain = int(digits, 10 if digits.lstrip("+-").isdecimal() else 0)
            number = _Whole(plain)
        number.text = text
        return plain if str(plain) == text else number

    def _date(self, node: yaml.ScalarNode) -> str:
        self.construct_yaml_timestamp(node)  # Snakemake would meet a wrong one with a traceback.
        return node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader._number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader._number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader._date)


def _check_depth(place: yaml.Node | yaml.Event, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _Refused(
            place,
            f"this is nested over {MAX_DEPTH} deep, which is the limit, or an alias lies inside "
            "what it names. Write the values out.",
        )
