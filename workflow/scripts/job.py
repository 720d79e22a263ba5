"""Every rule's command: `job.py LOG THREADS`. The environment says where the rest is."""

import json
import os
import signal
import socket
import struct
import sys


def forked(address, log):
    """The job's exit status, if the run's server takes it. Each job pays for the imports above."""
    request = {"command": sys.argv, "environment": dict(os.environ), "log": log}
    with socket.socket(socket.AF_UNIX) as server:
        if server.connect_ex(f"\0{address}"):
            return None
        peer = struct.unpack("3I", server.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if peer[1] != os.getuid():
            return None
        server.sendall(json.dumps(request).encode() + b"\n")
        signal.signal(signal.SIGINT, lambda *_: server.shutdown(socket.SHUT_WR))
        answer = server.recv(16)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return None if answer == b"declined" else int(answer or 1)


log, threads = sys.argv[1:]
address = os.environ.pop("NOISYREC_SERVER", None)
# The server's libraries have started with one thread.
if address and threads == "1" and (status := forked(address, log)) is not None:
    sys.exit(status if status >= 0 else 128 - status)

# A conda environment holds the dependencies only, so it never has a stale copy of the package.
sys.path.append(os.environ["NOISYREC_PACKAGE"])

from noisyrec.plan.execute import main

main(os.environ["NOISYREC_PLAN"], log, threads)
