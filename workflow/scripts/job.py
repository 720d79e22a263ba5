"""Every rule's script. The job names its step, and carries its settings."""

import os
import sys

order = snakemake.params[0]
# A conda environment holds the dependencies only, so it never has a stale copy of the package.
sys.path.append(order["package_path"])

from noisyrec.plan.execute import execute
from noisyrec.plan.job import Job

execute(Job(**order["job"]), snakemake.threads)
os._exit(0)  # Everything is on the disk, and unloading torch would take another second.
