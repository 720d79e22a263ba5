"""Define the commands `run` and `search`, which hand their arguments on to Snakemake."""

import argparse
import os
import sys
from typing import Any

from noisyrec.cli.arguments import add_config
from noisyrec.cli.running import run_snakemake, snakemake_command
from noisyrec.errors import UserError
from noisyrec.loading import load


def add_commands(commands: Any) -> dict[str, argparse.ArgumentParser]:
    return {
        "run": _study_parser(commands, "run", "run a study, or what is left of it"),
        "search": _study_parser(
            commands, "search", "find the smallest ε within the tolerated loss"
        ),
    }


def _study_parser(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    """Make the parser that prints a command's help. Snakemake reads the arguments itself."""
    parser = commands.add_parser(
        name,
        help=purpose,
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        epilog="Any other argument of Snakemake works too. `snakemake --help` lists them.",
    )
    add_config(parser)
    parser.add_argument("-c", "--cores", metavar="N", help="how many to use; default: all")
    parser.add_argument("-d", "--directory", help="the working folder, which holds results/")
    parser.add_argument("--profile", help="profiles/slurm runs the jobs on a cluster")
    if name == "run":
        parser.add_argument("-n", "--dry-run", action="store_true", help="only list the jobs")
    return parser


def start(command: str, parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        parser.print_help()
    elif command == "run":
        os.execv(sys.executable, snakemake_command(arguments))
    elif {"-n", "--dry-run", "--dryrun"} & set(arguments):
        raise UserError("a search chooses its runs from results, so it has no dry run.")
    else:
        # Loaded only now, as below: these libraries would slow down the other commands.
        search = load("noisyrec.cli.searching:search_with")
        search(lambda *rules: run_snakemake([*rules, *arguments]))
