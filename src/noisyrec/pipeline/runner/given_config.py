"""Find the study's config among all the ways in which Snakemake can be given one."""

import ast
import json
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from snakemake.common.configfile import load_configfile
from snakemake.parser import parse
from snakemake.utils import update_config

from noisyrec.config.schema import Config
from noisyrec.config.yaml_file import config_values
from noisyrec.errors import UserError
from noisyrec.pipeline.plan.job import RESULTS
from noisyrec.pipeline.runner.caller import TEMPORARY
from noisyrec.workflow_folder import default_config


class GivenConfig:
    """Holds the config as it is when a Snakefile includes ours, or uses it as a module."""

    def __init__(self, workflow: Any) -> None:
        _read_later_files(workflow)
        settings, modifier = workflow.config_settings, workflow.modifier
        on_command_line = list(settings.configfiles)
        self.overrides = list(settings.config_args or ())
        # In the order in which they are merged.
        self.files = [*map(Path, workflow.configfiles[len(on_command_line) :]), *on_command_line]
        # Snakemake takes `010` for 8, and `1:5` for 65, so the files are read again.
        typed = config_values(self.files, self.overrides)
        theirs: dict[str, Any] = {}
        for layer in (*map(load_configfile, self.files), settings.config):
            update_config(theirs, layer)
        self._config, self._at_first = workflow.config, deepcopy(_study_part(workflow.config))
        is_bare_module = modifier.parent_modifier and not modifier.skip_configfile
        self.values = typed if is_bare_module else _as_typed(workflow.config, theirs, typed)
        if not self.files and self.values == typed:
            self.files = [default_config()]
            self.values = config_values(self.files, self.overrides)
        self._is_in_files = self.files and self.values == config_values(self.files, self.overrides)
        self._typed_in = Path(workflow.rundir)
        # The first of them names a study that has no name.
        self.sources = [*dict.fromkeys([*on_command_line, *self.files])] or [
            Path(workflow.main_snakefile)
        ]

    def arguments(self, config: Config) -> list[str]:
        """Return the arguments that select this study again, from where the run was started.

        A config that lies in no lasting file is first written into the study's folder.
        """
        files, overrides = self.files, self.overrides
        if not self._is_in_files or files[0].parent.name.startswith(TEMPORARY):
            files, overrides = [RESULTS / config.study / "config.yaml"], []
            values = config.model_dump(mode="json", exclude_unset=True, by_alias=True)
            YAML(pure=True).dump(values, files[0])
        elif "study" not in self.values and files[0].stem != config.study:
            overrides = [*overrides, f"study={json.dumps(config.study)}"]
        given = {
            "--configfile": [] if files == [default_config()] else [*map(self._as_seen, files)],
            "--config": overrides,
            "--directory": [] if Path.cwd() == self._typed_in else [self._as_seen(Path.cwd())],
        }
        return [word for flag, words in given.items() if words for word in (flag, *words)]

    def _as_seen(self, path: Path) -> str:
        path = path.absolute()
        return str(path.relative_to(self._typed_in) if self._typed_in in path.parents else path)

    def is_that_of(self, workflow: Any) -> bool:
        return _study_part(workflow.config) == self._at_first

    def require_unchanged(self) -> None:
        """Raise if the rest of the Snakefile has changed the study, which is planned by now."""
        now, before = _study_part(self._config), self._at_first
        if changed := [key for key in now | before if now.get(key) != before.get(key)]:
            raise UserError(
                f"your Snakefile sets `{changed[0]}` after noisyrec's rules have been read. Move "
                "that line or its `configfile:` above the `include:` or `use rule`."
            )


def _study_part(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key in Config.model_fields}


def _read_later_files(workflow: Any) -> None:
    """Read each `configfile:` that stands below the `include:`, since our rules need it now."""
    for snakefile in workflow.included_stack[:-2]:  # The last two are our own.
        for statement in ast.parse(parse(snakefile, workflow, linemap={})[0]).body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(attr="configfile"), [ast.Constant(file)])):
                    if file not in workflow.configfiles:
                        workflow.configfile(file)


def _as_typed(value: Any, theirs: Any, typed: Any) -> Any:
    """Replace each part of `value` that is still as Snakemake read it by what was typed.

    What a Snakefile has set in Python stays. A module may be given one section of a file.
    """
    if value == theirs:
        return typed
    if not all(isinstance(one, Mapping) for one in (value, theirs, typed)):
        return value
    shared = [key for key in theirs if key in typed]
    if sections := [key for key in shared if theirs[key] == value]:
        return typed[sections[0]]
    return {
        key: _as_typed(one, theirs[key], typed[key]) if key in shared else one
        for key, one in value.items()
    }
