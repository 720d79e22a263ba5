"""Start a study, from the command line or from Python."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from noisyrec.config.yaml_file import config_values
from noisyrec.errors import UserError
from noisyrec.loading import holds_libraries, load
from noisyrec.pipeline.runner.caller import LIFELINE, TEMPORARY, Caller
from noisyrec.workflow_folder import require_unix, workflow_folder

if TYPE_CHECKING:
    from noisyrec.analysis.results.results import Results


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """Return the command that runs our workflow with these arguments of Snakemake."""
    require_unix()
    folder = workflow_folder()
    # The shipped profiles and studies keep their names outside a checkout.
    shipped = {
        name: str(path)
        for path in (*folder.glob("profiles/*"), *folder.glob("studies/*"))
        if not Path(name := str(path.relative_to(folder))).exists()
    }
    arguments = [shipped.get(word, word) for word in arguments]
    # Snakemake meets a missing config with a traceback, and broken YAML without a line number.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    parser.add_argument("--config", "-C", nargs="*", default=[])
    given = parser.parse_known_args(arguments)[0]
    config_values(given.configfile, given.config)
    # -P, or a `random.py` in the working folder would hide Python's own.
    return [
        sys.executable,
        "-P",
        "-m",
        "noisyrec.pipeline.runner",
        "--snakefile",
        str(folder / "Snakefile"),
        *arguments,
    ]


def run(
    config: Mapping[str, Any] | str | os.PathLike[str],
    directory: str | os.PathLike[str] = ".",
    cores: int | str = "all",
    arguments: Sequence[str] = (),
) -> "Results":
    """Run a study in processes of its own, which see plug-ins as they are on the disk.

    Args:
        config: A config's values, or its path.
        directory: The working folder. Paths in the config start there, and `results/` goes there.
        cores: A number, or "all".
        arguments: Further ones for Snakemake.

    Returns:
        The study's results.

    Raises:
        UserError: The config is wrong, or a job has failed.

    Example:
        >>> study = {"study": "example", "datasets": ["ml-100k"], "models": ["EASE"], "seeds": [0]}
        >>> study |= {"mechanisms": ["central-user"], "epsilons": [1], "report": {"max_epsilon": 1}}
        >>> noisyrec.run(study).decision["verdict"].item()
        'none'
    """
    with tempfile.TemporaryDirectory(prefix=TEMPORARY) as scratch:
        file = _written(config, Path(scratch)) if isinstance(config, Mapping) else config
        given = ["--configfile", os.fspath(file), f"--cores={cores}"]
        try:
            return run_snakemake([*arguments, *given, f"--directory={os.fspath(directory)}"])
        except UserError as error:
            raise UserError(str(error).removeprefix(f"{scratch}/study.yaml: ")) from None


def run_snakemake(arguments: Sequence[str]) -> "Results":
    """Run the workflow as `noisyrec run` does with these arguments, and open its results."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(folder).absolute() for folder in sys.path]
        caller = Caller(
            [str(one) for one in folders if not holds_libraries(one)], f"{scratch}/answer"
        )
        last_line = _relay(snakemake_command(arguments), caller.environment())
        answer = caller.told()
    if last_line is None and "results" not in answer:
        raise UserError("the run ended before it had a plan. Does a plug-in end the process?")
    if last_line is not None:
        raise UserError(answer.get("error") or f"Snakemake stopped: {last_line}")
    return load("noisyrec.analysis.results.results:load")(answer["results"])


def _written(values: Mapping[str, Any], folder: Path) -> Path:
    def plain(value: Any) -> Any:
        """Turn an array, a range or a path into a list or text."""
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, Mapping | os.PathLike):
            return dict(value) if isinstance(value, Mapping) else os.fspath(value)
        if isinstance(value, range | set):
            return list(value)
        raise UserError(f"a config cannot hold {value!r}. Name your own code as 'module:Name'.")

    YAML(pure=True).dump(json.loads(json.dumps(values, default=plain)), folder / "study.yaml")
    return folder / "study.yaml"


def _relay(command: Sequence[str], environment: Mapping[str, str]) -> str | None:
    """Run `command`, and return its last line if it fails.

    Its output goes through `sys.stderr`, which a notebook shows.
    """
    last_line, (their_end, lifeline) = "", os.pipe()
    with subprocess.Popen(
        command,
        env={**environment, LIFELINE: str(their_end)},
        pass_fds=[their_end],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    ) as process:
        os.close(their_end)
        assert process.stdout
        try:
            for line in process.stdout:
                print(line, end="", file=sys.stderr, flush=True)
                last_line = line.strip() or last_line
        finally:
            os.close(lifeline)  # A run that still goes on stops now, as it does if we are killed.
            process.communicate()
    return last_line if process.returncode else None
