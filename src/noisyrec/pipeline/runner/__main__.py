"""Start Snakemake for `noisyrec run`: ready for Ctrl-C, and on all cores unless told otherwise."""

import sys
from importlib import import_module

from noisyrec.pipeline.runner import interrupts

interrupts.end_at_once()  # First, since Snakemake takes a second to import.
cli = import_module("snakemake.cli")
try:
    parser, given = cli.parse_args(None)
    # Only now is it known whether a profile sets them.
    if given.cores is None and given.jobs is None:
        given.cores = cli.parse_cores("all")
    sys.exit(not cli.args_to_api(given, parser))
except Exception as error:
    cli.print_exception(error)
    sys.exit(1)
