"""The subcommands of `noisyrec`, and their arguments."""

import argparse
import sys
from importlib.metadata import version

from noisyrec.cli import releasing, studies
from noisyrec.cli.init import flags
from noisyrec.errors import UserError, explain


def main() -> None:
    parser = argparse.ArgumentParser(prog="noisyrec")
    parser.add_argument("--version", action="version", version=f"noisyrec {version('noisyrec')}")
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a config for a data file, and describe it")
    flags.add_flags(init)
    init.set_defaults(run=flags.run)
    studies.add_commands(commands)
    releasing.add_commands(commands)
    command, *words = sys.argv[1:] or [""]
    try:
        if command not in studies.THROUGH_SNAKEMAKE:
            arguments = parser.parse_args()
            arguments.run(arguments)
        elif {"-h", "--help"} & set(words):
            commands.choices[command].print_help()
        else:
            studies.start(command, words)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {explain(error) or error}")
