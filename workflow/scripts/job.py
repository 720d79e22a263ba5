"""Run one job, as every rule's command: `job.py LOG THREADS`.

The job runs in a process of its own, so that this one can say how it ended. Every job pays for this
one's start, so it runs with `-S`, and skips the Python wrappers of `signal` and `socket`.
"""

import _signal as signal
import _socket as socket
import os
import sys

# A job's status at its proper end. A user's code can end the process with 0 too.
FINISHED = 86
# These come from outside, and the run or SLURM says why.
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
PR_SET_PDEATHSIG = 1


def on_stop(handler):
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, handler)


def forked(address, log):
    """Have the run's server fork the job. Return its exit status, or None if it declines."""
    request = {"command": sys.argv, "environment": dict(os.environ), "log": log}
    server = socket.socket(socket.AF_UNIX)
    if server.connect_ex(f"\0{address}"):
        return None
    _, user, _ = memoryview(server.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)).cast("I")
    if user != os.getuid():
        return None
    try:
        server.sendall(f"{request!a}\n".encode())
        on_stop(lambda *_: server.shutdown(socket.SHUT_WR))
        answer = server.recv(16)
    except ConnectionError:
        answer = b""
    on_stop(signal.SIG_DFL)
    return None if answer == b"declined" else int(answer or -signal.SIGTERM)


def end_with(parent):
    """Have the system kill this process when its parent ends, whatever the job is doing then."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def end_with_run(claim, child):
    """Kill `child` when the run ends, and so gives up its lock on the file `claim`."""
    import fcntl
    import threading

    def watch():
        try:
            with open(claim) as file:
                fcntl.flock(file, fcntl.LOCK_SH)
        except FileNotFoundError:
            pass
        os.kill(child, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def run_here(log, threads, parent):
    end_with(int(parent))
    # A conda environment holds the dependencies only, so it never has a stale copy of the package.
    sys.path.append(os.environ["NOISYREC_PACKAGE"])
    from noisyrec.pipeline.cache.execute import main

    main(os.environ["NOISYREC_PLAN"], log, threads)
    sys.stdout.flush()
    os._exit(FINISHED)  # Everything is on the disk, and unloading torch would take another second.


def in_a_child(log, threads):
    parent = os.getpid()
    if not (child := os.fork()):
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Until Python has started again, without -S.
        os.execv(sys.executable, [sys.executable, "-P", __file__, log, threads, str(parent)])
    on_stop(lambda number, _: os.kill(child, number))
    if claim := os.environ.get("NOISYREC_CLAIM"):
        end_with_run(claim, child)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def leave_message(status, log):
    """Store how the job's process has ended, unless the job has left a message itself."""
    if status >= 0:
        message = f"its process exited with status {status} before the job was done. See {log}."
    else:
        message = f"its process crashed ({signal.strsignal(-status)}). See {log}."
    try:
        with open(os.path.join(os.path.dirname(log), "error.txt"), "x", encoding="utf-8") as file:
            file.write(message)
    except OSError:
        pass


def supervise(log, threads):
    address, status = os.environ.pop("NOISYREC_SERVER", None), None
    if address and threads == "1":  # The server's libraries have started with one thread.
        status = forked(address, log)
    if status is None:
        status = in_a_child(log, threads)
    if status != FINISHED:
        if -status not in STOPS:
            leave_message(status, log)
        sys.exit(128 - status if status < 0 else status or 1)


signal.signal(signal.SIGINT, signal.SIG_DFL)  # No traceback; the next attempt tidies up.
if len(sys.argv) == 3:
    supervise(*sys.argv[1:])
else:  # `in_a_child` or the server has added its process's number.
    run_here(*sys.argv[1:])
