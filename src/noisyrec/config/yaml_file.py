"""Reading a config's YAML."""

from pathlib import Path
from typing import Any

import yaml

from noisyrec.errors import UserError, no_such_file


def read_config(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8")
        values = yaml.safe_load(text)
    except FileNotFoundError:
        raise UserError(no_such_file(file)) from None
    except UnicodeDecodeError:
        raise UserError(f"{file}: save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{file}, line {line}: this is not valid YAML: {error.problem}.") from None
    if not isinstance(values, dict):
        raise UserError(f"{file}: a config is made of `key: value` lines, as in config.yaml.")
    _refuse_repeated_keys(yaml.compose(text), file)
    return values


def _refuse_repeated_keys(node: yaml.Node | None, file: Path) -> None:
    """YAML would keep the last of them, and say nothing."""
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                line = key.start_mark.line + 1
                raise UserError(
                    f"{file}, line {line}: {key.value!r} is given twice. Merge the two."
                )
            seen.add(key.value)
            _refuse_repeated_keys(value, file)
