"""The command line of `noisyrec release`."""

import argparse
import os
from pathlib import Path
from typing import Any

from noisyrec.cli.arguments import add_config, add_directory
from noisyrec.config.yaml_file import config_values
from noisyrec.loading import load
from noisyrec.workflow_folder import default_config


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "release",
        help="train a private model to ship, with a privacy card",
        description="Train the decision's setting once, on all rows, with secure noise.",
    )
    parser.add_argument("--to", required=True, type=Path, metavar="FOLDER", help="a new folder")
    add_config(parser)
    parser.add_argument("--model", help="Hybrid, Content, EASE or iALS; it then needs no study")
    parser.add_argument("--epsilon", type=float, help="for a whole user; it goes with --model")
    parser.add_argument(
        "--releases", type=int, metavar="N", help="plan for N equal ones within the total ε"
    )
    parser.add_argument("--dataset", help="if the config has several")
    parser.add_argument("--protocol", help="whose decision and filters apply; default: the first")
    add_directory(parser)
    parser.set_defaults(run=_release)


def _release(arguments: argparse.Namespace) -> None:
    files, target = [file.absolute() for file in arguments.configfile], arguments.to.absolute()
    os.chdir(arguments.directory)
    files = files or [default_config()]
    config = load("noisyrec.config.check:check_config")(
        config_values(files, arguments.config), files
    )
    request = load("noisyrec.release.request:requested")(
        config, arguments.dataset, arguments.protocol, arguments.model, arguments.epsilon
    )
    release = load("noisyrec.release.command:release")
    print(*release(config, request, target, arguments.releases), sep="\n")
