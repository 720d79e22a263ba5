"""Completing the commands that a run ends with, so that they work as they are printed.

decision.txt cannot know which flags selected the study, nor what has been released since.
"""

import argparse
import shlex
from collections.abc import Iterator, Sequence

import pyarrow.parquet as pq

from noisyrec.config.release_obstacles import release_obstacles
from noisyrec.config.schema import Config
from noisyrec.pipeline.plan.job import RESULTS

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
                lines += [f"  First:  {obstacle}" for obstacle in _obstacles(words, config)]
                if config.release.ledger.exists():
                    words.remove("--first")
            line = _RUN + shlex.join([*words, *arguments])
        lines.append(line)
    if releases > 1:
        lines.append(
            f"These releases share the budget in {config.release.ledger}, and only the earliest "
            "takes --first. For other users, name another `ledger` under `release:`."
        )
    return "\n".join(lines)


def _obstacles(words: Sequence[str], config: Config) -> Iterator[str]:
    parser = argparse.ArgumentParser()
    parser.add_argument("--dataset", default=config.datasets[0])
    parser.add_argument("--protocol", default=config.protocols[0])
    parser.add_argument("--model")
    given, _ = parser.parse_known_args(words)
    place = given.dataset, given.protocol
    if given.model:
        yield from release_obstacles(config, *place, given.model)
        return
    for row in pq.read_table(RESULTS / config.study / "decision.parquet").to_pylist():
        if (row["dataset"], row["protocol"]) == place:
            yield from release_obstacles(config, *place, row["model"], row["user_epsilon"])
