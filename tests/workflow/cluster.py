"""A real SLURM of two nodes on loopback, with its config and state in a temporary folder."""

import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from workspace import wait_until

# Snakemake's executor drops SLURM_CONF inside a job, so srun looks only here.
SYSTEM_CONFIG = Path("/etc/slurm/slurm.conf")
PREFIX = "noisyrec-slurm"
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory,CR_LLN
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=DEFAULT CPUs=8 RealMemory=32000 Gres=gpu:1
NodeName=a NodeHostname={host} NodeAddr=127.0.0.1 Port={a_port}
NodeName=b NodeHostname={host} NodeAddr=127.0.0.1 Port={b_port}
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=site Nodes=ALL State=UP
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, config):
        self.environment = {"SLURM_CONF": str(config)}

    def call(self, *command):
        done = subprocess.run(
            command, env=os.environ | self.environment, capture_output=True, text=True
        )
        return done.stdout

    def jobs(self):
        lines = self.call("scontrol", "--oneliner", "show", "jobs").splitlines()
        fields = (line.split() for line in lines if line.startswith("JobId"))
        return [dict(word.split("=", 1) for word in words if "=" in word) for words in fields]


@contextmanager
def two_node_cluster():
    if SYSTEM_CONFIG.resolve().parent.name.startswith(PREFIX):
        SYSTEM_CONFIG.unlink()  # From a test that was killed.
    assert not SYSTEM_CONFIG.exists(), "this machine has a SLURM of its own; leave it alone"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=PREFIX)))
        settings = {"host": socket.gethostname().split(".")[0], "folder": folder}
        settings |= {f"{name}_port": _free_port() for name in ("controller", "a", "b")}
        (folder / "slurm.conf").write_text(CONFIG.format(**settings))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        SYSTEM_CONFIG.symlink_to(folder / "slurm.conf")
        stack.callback(SYSTEM_CONFIG.unlink)
        cluster = Cluster(folder / "slurm.conf")

        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(*command):
            daemon = subprocess.Popen(command, env=os.environ | cluster.environment, stderr=log)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, seconds=30)
        start("slurmctld", "-D")
        for node in "ab":
            start("slurmd", "-D", "-N", node)
        wait_until(
            lambda: cluster.call("sinfo", "--noheader", "--format=%t") == "idle\n", seconds=60
        )
        stack.callback(cluster.call, "scancel", "--user=root")
        yield cluster
