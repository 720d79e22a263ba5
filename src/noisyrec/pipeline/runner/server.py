"""Fork a run's local jobs from one process, which saves each of them seconds of imports.

This file is run as a script. It imports libraries and our code, but none of the user's.
"""

import ast
import gc
import hashlib
import json
import os
import runpy
import selectors
import signal
import socket
import struct
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import psutil

# How long a job has to end by itself.
GRACE_SECONDS = 1


class Server:
    """Forks a job for each client of `listener`, until the run closes the pipe `lifeline`.

    The pipe's first line gives each job's modules, by its log, and the planned hash of each file of
    ours.
    """

    def __init__(self, listener: socket.socket, lifeline: BinaryIO) -> None:
        self._listener, self._lifeline = listener, lifeline
        self._modules: dict[str, list[str]]
        self._unchecked: dict[str, str]
        self._modules, self._unchecked = json.loads(lifeline.readline() or "[{}, {}]")
        self._imported: set[str] = set()
        self._clients: dict[int, socket.socket] = {}
        self._events = selectors.PollSelector()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        for source in (listener, lifeline, self._woken):
            self._events.register(source, selectors.EVENT_READ)

    def serve(self) -> dict[str, Any]:
        """Serve until the run ends. Only a forked job returns from here, with its request."""
        signal.set_wakeup_fd(self._waker.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: self._end())
        while True:
            source = self._events.select()[0][0]
            if source.fileobj is self._listener:
                if request := self._accept():
                    return request
            elif source.fileobj is self._woken:
                self._woken.recv(4096)
                self._reap()
            elif source.fileobj is self._lifeline:
                self._end()
            else:  # A client was interrupted or killed.
                self._events.unregister(source.fileobj)
                os.kill(source.data, signal.SIGTERM)

    def _accept(self) -> dict[str, Any] | None:
        client = self._listener.accept()[0]
        peer = struct.unpack("3I", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        with client.makefile("rb") as file:
            line = file.readline() if peer[1] == os.getuid() else b""
        request = ast.literal_eval(line.decode()) if line.endswith(b"\n") else {}
        self._import(self._modules.get(request.get("log", ""), []))
        if request.get("log") not in self._modules:
            with client, suppress(OSError):
                client.sendall(b"declined")
            return None
        request["command"].append(str(os.getpid()))
        with warnings.catch_warnings(action="ignore"):  # Arrow's allocator has a thread, safely.
            pid = os.fork()
        if pid:
            self._clients[pid] = client
            self._events.register(client, selectors.EVENT_READ, pid)
            return None
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        for one in (client, *self._clients.values(), self._listener, self._woken, self._waker):
            one.close()
        self._lifeline.close()
        return request

    def _import(self, modules: list[str]) -> None:
        if not (new := [name for name in modules if name not in self._imported]):
            return
        for name in new:
            self._imported.add(name)
            with suppress(Exception):  # The job will say so itself.
                module = import_module(name)
                if name == "numba":  # What it does before it loads its first kernel.
                    import_module("numba.core.registry").cpu_target.target_context.refresh()
                if name == "noisyrec.pipeline.cache.execute":
                    module.warm_up(os.environ["NOISYREC_PLAN"])
        if not self._holds_planned_code():
            self._modules.clear()  # From now on, each job imports and checks the code itself.
        gc.freeze()

    def _holds_planned_code(self) -> bool:
        """Say whether the code that has been imported is that which the digests stand for."""
        files = {
            vars(one).get("__file__") for one in list(sys.modules.values()) if type(one) is type(os)
        }
        try:
            return all(
                hashlib.sha256(Path(file).read_bytes())
                .hexdigest()
                .startswith(self._unchecked.pop(file))
                for file in self._unchecked.keys() & files
                if file
            )
        except OSError:
            return False

    def _reap(self) -> None:
        for pid in list(self._clients):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with self._clients.pop(pid) as client:
                    with suppress(KeyError):
                        self._events.unregister(client)
                    with suppress(OSError):
                        client.sendall(b"%d" % os.waitstatus_to_exitcode(status))

    def _end(self) -> None:
        """End the server, its jobs, and every process that they have started."""
        processes = psutil.Process().children(recursive=True)
        for stop in (psutil.Process.terminate, psutil.Process.kill):
            for process in processes:
                with suppress(psutil.Error):
                    stop(process)
            processes = psutil.wait_procs(processes, GRACE_SECONDS)[1]
        os._exit(0)


def _become(request: dict[str, Any]) -> None:
    os.environ.clear()
    os.environ.update(request["environment"])
    # As in a new process. Otherwise a plug-in that seeds nothing would draw the same in each job.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    sys.argv = request["command"]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A job's client passes it on.
    listener, lifeline = map(int, sys.argv[1:])
    _become(Server(socket.socket(fileno=listener), os.fdopen(lifeline, "rb")).serve())
