"""Keep a run in touch with its caller: the user at a terminal, or `noisyrec.run`."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from noisyrec.errors import UserError, explain

_VARIABLE = "NOISYREC_CALLER"
# The number of a pipe that the caller keeps open for as long as it waits for the run.
LIFELINE = "NOISYREC_LIFELINE"
# How the name of the folder starts that holds a config which was given as values.
TEMPORARY = "noisyrec-config-"


@dataclass(frozen=True)
class Caller:
    # Where the caller imports from, and so where its plug-ins may lie.
    folders: list[str]
    # The file for the answer: the study's folder as `results`, or an `error`.
    answer: str

    def environment(self) -> dict[str, str]:
        return {**os.environ, _VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def of_this_run(cls) -> "Caller | None":
        return cls(**json.loads(os.environ[_VARIABLE])) if _VARIABLE in os.environ else None

    def tell(self, **answer: str) -> None:
        Path(self.answer).write_text(json.dumps(answer))

    def told(self) -> dict[str, str]:
        return json.loads(Path(self.answer).read_text()) if Path(self.answer).exists() else {}


def stop_when_caller_is_gone() -> None:
    def watch(pipe: int) -> None:
        os.read(pipe, 1)
        for stream in (1, 2):  # No one reads them any more.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        os.kill(os.getpid(), signal.SIGTERM)

    if pipe := os.environ.pop(LIFELINE, None):
        threading.Thread(target=watch, args=[int(pipe)], daemon=True).start()


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """End the process with one line if the block fails for the user to mend."""
    try:
        yield
    except (UserError, OSError) as error:
        report_failure(explain(error) or str(error), prefix="Error: ")
        os._exit(1)  # Snakemake prints a traceback for any exception, SystemExit too.


def report_failure(message: str, prefix: str = "") -> None:
    print(prefix + message, file=sys.stderr, flush=True)
    if caller := Caller.of_this_run():
        caller.tell(error=message.splitlines()[0])
