"""Pass messages between `noisyrec.run` and the Snakemake process that it starts."""

import json
import os
import signal
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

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
