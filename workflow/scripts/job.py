"""Every rule's command: `job.py PACKAGE_PATH PLAN LOG THREADS`."""

import sys

# A conda environment holds the dependencies only, so it never has a stale copy of the package.
sys.path.append(sys.argv.pop(1))

from noisyrec.plan.execute import main

main(*sys.argv[1:])
