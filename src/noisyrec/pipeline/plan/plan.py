"""Hold all the jobs of one study."""

import hashlib
import pickle
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from noisyrec.analysis.results.notice import Notice
from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.pipeline.cache.source_files import Sources
from noisyrec.pipeline.plan.job import (
    CACHE,
    FROZEN_PLANS,
    RECIPE,
    RESULTS,
    Job,
    MemoryLimit,
    digest,
)
from noisyrec.pipeline.specs.base import Spec
from noisyrec.pipeline.specs.models import Train


@dataclass
class Plan:
    study: str
    # What was asked for and is not run, and what to know of the rest.
    notice_records: list[Notice] = field(default_factory=list)
    # By name, each after those that it needs.
    by_name: dict[str, Job] = field(default_factory=dict)
    # The config's values that describe the machine, and not the study.
    machine: dict[str, object] = field(default_factory=dict)

    def notice(self, notice: Notice) -> None:
        if notice not in self.notice_records:
            self.notice_records.append(notice)

    @property
    def notices(self) -> list[str]:
        """Return the text of each notice, once."""
        return list(dict.fromkeys(map(str, self.notice_records)))

    @property
    def folder(self) -> Path:
        return RESULTS / self.study

    def jobs(self, rule: str | None = None) -> list[Job]:
        return [job for job in self.by_name.values() if rule in (None, job.rule)]

    def job(self, name: str) -> Job:
        if name not in self.by_name:
            raise UserError(
                f"{name} is not part of this study: the config, the data or the code "
                "changed after the job was planned. Run again."
            )
        return self.by_name[name]

    def freeze(self) -> Path:
        """Store the plan, so that this run's jobs follow it whatever is edited while they wait."""
        content = pickle.dumps(self, protocol=5)
        path = FROZEN_PLANS / f"{hashlib.sha256(content).hexdigest()[:16]}.pickle"
        with atomic(path) as partial:
            partial.write_bytes(content)
        return path.absolute()

    @staticmethod
    @cache  # Its name is a hash of its content, and forked jobs inherit it.
    def thaw(path: Path) -> "Plan":
        return pickle.loads(path.read_bytes())


class Planner:
    """Adds jobs to a plan. One that is there already is returned as it is."""

    def __init__(self, study: str) -> None:
        self.plan, self._sources = Plan(study), Sources()
        self._code_digest = cache(self._digest_of)

    def _digest_of(self, *modules: str) -> str:
        return digest({file.name: file.hash for file in self._sources.of(*modules)})

    def add(
        self,
        spec: Spec,
        words: Sequence[str],
        *,
        needs: Iterable[Job | None] = (),
        downloads: Iterable[Path] = (),
        code: Iterable[str] = (),
        limit: MemoryLimit | None = None,
        scores: Train | None = None,
        outputs: Sequence[str] = (),
    ) -> Job:
        """Plan the job that `spec` describes, and return it.

        `words` make its name, and `code` lists each `module:attribute` that its step loads. A job
        that writes outside the cache gives its `outputs`.
        """
        modules = (
            f"noisyrec.pipeline.steps.{spec.step}",
            *(name.partition(":")[0] for name in code),
        )
        own_digest, rule = digest([spec, self._code_digest(*modules)]), spec.step
        readable = "_".join(re.sub(r"[^A-Za-z0-9.=-]+", "-", word)[:28] for word in words).lstrip(
            "."
        )
        name = f"{readable}-{own_digest}"
        if name not in self.plan.by_name:
            folder, inputs = f"{CACHE}/{rule}/{name}", [*map(str, downloads)]
            for job in filter(None, needs):
                inputs += job.outputs if spec.reads_model else job.kept_outputs
            written = outputs or [f"{folder}/{one}" for one in spec.outputs]
            recipe = [] if rule == "download" else [f"{folder}/{RECIPE}"]
            self.plan.by_name[name] = Job(
                rule,
                f"{rule} {' '.join(words)}",
                folder,
                [*dict.fromkeys(inputs)],
                [*written, *recipe],
                spec,
                self._sources.of(*modules),
                limit,
                scores,
            )
        return self.plan.by_name[name]
