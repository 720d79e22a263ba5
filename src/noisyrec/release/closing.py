"""Completing the commands that a run ends with, so that they work as they are printed.

decision.txt cannot know which flags selected the study, nor what has been released since.
"""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from noisyrec.config.datasets import DATASETS
from noisyrec.config.lookup import model_named
from noisyrec.config.schema import Config
from noisyrec.errors import UserError
from noisyrec.models.building import reads_ages
from noisyrec.pipeline.plan.job import RESULTS
from noisyrec.release.ledger import Ledger, entry_for
from noisyrec.release.obstacles import release_obstacles

# How decision.txt starts the line of a command.
_RUN = "  Run:  "


def completed(text: str, config: Config, arguments: Sequence[str]) -> str:
    """Add `arguments` to each command in `text`, and say what a release needs first."""
    lines, releases = [], 0
    for line in text.splitlines():
        if line.startswith(f"{_RUN}noisyrec "):
            words = shlex.split(line.removeprefix(_RUN))
            if words[1] == "release":
                releases += 1
                lines += [f"  First:  {one}" for one in obstacles(config, *_setting(words, config))]
                if config.release.ledger.expanduser().exists():
                    words.remove("--first")
            line = _RUN + shlex.join([*words, *arguments])
        lines.append(line)
    if releases > 1:
        lines.append(
            f"These releases share the budget in {config.release.ledger}, and only the earliest "
            "takes --first. For other users, name another `ledger` under `release:`."
        )
    return "\n".join(lines)


def _setting(words: Sequence[str], config: Config) -> tuple[str, str, str, float]:
    """Return the dataset, protocol, model and epsilon that these words would release."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--dataset", default=config.datasets[0])
    parser.add_argument("--protocol", default=config.protocols[0])
    parser.add_argument("--model")
    parser.add_argument("--epsilon", type=float, default=0.0)
    given, _ = parser.parse_known_args(words)
    place = given.dataset, given.protocol
    if given.model:
        return *place, given.model, given.epsilon
    rows = pq.ParquetFile(RESULTS / config.study / "decision.parquet").read(use_threads=False)
    [row] = (one for one in rows.to_pylist() if (one["dataset"], one["protocol"]) == place)
    return *place, row["model"], row["user_epsilon"]


def obstacles(config: Config, dataset: str, protocol: str, model: str, epsilon: float) -> list[str]:
    """Say what keeps a study's pick from release, as far as the config and the ledger show."""
    found = release_obstacles(config, dataset, protocol, model, epsilon)
    source = config.source(dataset)
    if dataset not in DATASETS and source.layout == "rows" and source.item_separator is None:
        found.append(
            "A release guesses nothing, and the config leaves the files' layout open. The command "
            "prints the lines to add, and spends nothing until they are there."
        )
    if protocol == "temporal" and reads_ages(model_named(model).abilities):
        found.append("Unless the export is fresh, add the day on which it was made as --as-of.")
    try:
        ledger = Ledger.of(config, first=not config.release.ledger.expanduser().exists())
        ledger.require_room(ledger.entries(), entry_for(config, dataset, model, epsilon, Path()))
    except UserError as error:
        found.append(str(error))
    return found
