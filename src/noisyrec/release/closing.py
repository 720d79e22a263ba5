"""Completing the commands that a run ends with, so that they work as they are printed.

decision.txt cannot know which flags selected the study, nor what has been released since.
"""

import argparse
import shlex
from collections.abc import Sequence

import pyarrow.parquet as pq

from noisyrec.config.schema import Config
from noisyrec.pipeline.plan.job import RESULTS
from noisyrec.release.spending import obstacles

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
                lines += [f"  First:  {one}" for one in _obstacles(words, config)]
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


def _obstacles(words: Sequence[str], config: Config) -> list[str]:
    """Return what would make `noisyrec release` refuse the command with these words."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--dataset", default=config.datasets[0])
    parser.add_argument("--protocol", default=config.protocols[0])
    parser.add_argument("--model")
    parser.add_argument("--epsilon", type=float, default=0.0)
    given, _ = parser.parse_known_args(words)
    place = given.dataset, given.protocol
    if given.model:
        return obstacles(config, *place, given.model, given.epsilon)
    rows = pq.ParquetFile(RESULTS / config.study / "decision.parquet").read(use_threads=False)
    [row] = (one for one in rows.to_pylist() if (one["dataset"], one["protocol"]) == place)
    return obstacles(config, *place, row["model"], row["user_epsilon"])
