"""Read a config's YAML, with each value as it was typed and within limits on its size."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver

from noisyrec.errors import UserError, no_such_file

# The largest shipped study has 1,500 characters, nested 5 deep.
MAX_CHARACTERS = 200_000
MAX_DEPTH = 20
_TOO_DEEP = (
    f"this is nested over {MAX_DEPTH} deep, which is the limit, or an alias lies inside what it "
    "names. Write the values out."
)


def config_values(files: Sequence[str | Path], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """Merge the files, and then the `key=value` entries of --config, as Snakemake does."""
    values: dict[str, Any] = {}
    for layer in [*(read_config(Path(file)) for file in files), *map(_override, overrides)]:
        values = _merged(values, layer)
    return values


def read_config(file: Path) -> dict[str, Any]:
    try:
        with file.open(encoding="utf-8") as stream:
            text = stream.read(MAX_CHARACTERS + 1)
    except FileNotFoundError:
        raise UserError(no_such_file(file)) from None
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}. Name a YAML file that you can read.") from None
    except UnicodeDecodeError:
        raise UserError(f"{file}: save the file as UTF-8.") from None
    values = parse_yaml(text, str(file))
    if not isinstance(values, dict):
        raise UserError(f"{file}: a config is made of `key: value` lines, as in config.yaml.")
    return values


def _override(entry: str) -> dict[str, Any]:
    key, equals, text = entry.partition("=")
    if not equals:
        raise UserError(f"--config {entry}: write key=value, such as 'seeds=[0, 1]'.")
    return {key: parse_yaml(text, f"--config {key}")}


def _merged(old: Any, new: Any) -> Any:
    """Make a new mapping each time, since aliases make several places share one."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}


def parse_yaml(text: str, source: str) -> Any:
    """Return the value that `text` spells. A mistake is named by `source` and its line."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"{source}: a config may have {MAX_CHARACTERS:,} characters at most. Split the study."
        )
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Resolver, yaml.max_depth = _Values, _Version, MAX_DEPTH
    yaml.composer.warn_double_anchors = False
    try:
        return yaml.load(text)
    except _Refused as error:
        line, problem = error.args[0].start_mark.line, error.args[1]
    except MaxDepthExceededError as error:
        line, problem = error.problem_mark.line, _TOO_DEEP
    except MarkedYAMLError as error:
        line, problem = error.problem_mark.line, f"this is not valid YAML: {error.problem}."
    except ReaderError as error:
        line = text.count("\n", 0, error.position)
        problem = f"this is not valid YAML: {error.reason}."
    except (AssertionError, OverflowError, ValueError):  # As for `%YAML 1.3` or "\U99999999".
        raise UserError(
            f"{source}: this is not valid YAML. Write plain `key: value` lines."
        ) from None
    raise UserError(f"{source}, line {line + 1}: {problem}")


class _Refused(Exception):
    """Its arguments are a node of the YAML, and what is wrong there."""


class _Version(VersionedResolver):
    """Reads YAML 1.2 even under `%YAML 1.1`, where `010` would be 8 and `NO` would be false."""

    processing_version = (1, 2)


class _AsTyped:
    """A number that becomes what was typed where text is expected, as in `study: 1.10`."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Whole(_AsTyped, int):
    pass


class _Real(_AsTyped, float):
    pass


class _Values(SafeConstructor):
    _size = 0

    def construct_document(self, node: Any) -> Any:
        self._check(node, 0)
        return super().construct_document(node)

    def _check(self, node: Any, depth: int) -> None:
        """Walk the config with its aliases written out, as everything that reads it will."""
        if depth > MAX_DEPTH:
            raise _Refused(node, _TOO_DEEP)
        self._size += max(1, len(node.value)) if isinstance(node, ScalarNode) else 1
        if self._size > MAX_CHARACTERS:
            limit = f"over {MAX_CHARACTERS:,} characters, which is the limit. Use fewer aliases."
            raise _Refused(node, f"with its aliases written out, the config has {limit}")
        children, seen = list(node.value) if isinstance(node, SequenceNode) else [], set()
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if not isinstance(key, ScalarNode):
                raise _Refused(key, "a key should be one name. Give each its own entry.")
            if key.value in seen:  # Beside a `<<`, ruamel.yaml would let this pass.
                raise _Refused(key, f"{key.value!r} is given twice. Merge the two.")
            seen.add(key.value)
            children += [key, value]
        for child in children:
            self._check(child, depth + 1)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):  # As for `2024-13-01`, `!!bool maybe` or 5,000 digits.
            kind, shown = node.tag.rpartition(":")[2], str(node.value)[:40]
            message = f"{shown!r} is not a valid {kind}. If it is text, put it in quotes."
            raise _Refused(node, message) from None

    def _number(self, node: ScalarNode) -> float:
        whole = node.tag == "tag:yaml.org,2002:int"
        plain = self.construct_yaml_int(node) if whole else self.construct_yaml_float(node)
        number = _Whole(plain) if whole else _Real(plain)
        number.text = node.value
        return plain if str(plain) == node.value else number

    def _date(self, node: ScalarNode) -> str:
        self.construct_yaml_timestamp(node)  # Snakemake would meet a wrong one with a traceback.
        return node.value


_Values.add_constructor("tag:yaml.org,2002:int", _Values._number)
_Values.add_constructor("tag:yaml.org,2002:float", _Values._number)
_Values.add_constructor("tag:yaml.org,2002:timestamp", _Values._date)
