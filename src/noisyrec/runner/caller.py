"""What passes between `noisyrec.run` and the Snakemake process that it starts."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

_VARIABLE = "NOISYREC_CALLER"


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
