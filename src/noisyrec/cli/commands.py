"""The subcommands of `noisyrec`, and their arguments."""

import argparse
import sys
from importlib.metadata import version

from noisyrec.cli import housekeeping, releasing, serving, studies
from noisyrec.cli.init import flags
from noisyrec.errors import UserError
from noisyrec.files import explain


def main() -> None:
    parser = argparse.ArgumentParser(prog="noisyrec")
    parser.add_argument("--version", action="version", version=f"noisyrec {version('noisyrec')}")
    commands = parser.add_subparsers(dest="command", required=True)
    of_studies = studies.add_commands(commands)
    init = commands.add_parser("init", help="write a config for a data file, and describe it")
    flags.add_flags(init)
    init.set_defaults(run=flags.run)
    releasing.add_commands(commands)
    serving.add_commands(commands)
    housekeeping.add_commands(commands)
    try:
        if sys.argv[1:] and sys.argv[1] in of_studies:
            studies.start(sys.argv[1], of_studies[sys.argv[1]], sys.argv[2:])
        else:
            arguments = parser.parse_args()
            arguments.run(arguments)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {explain(error) or error}")
