"""Hold all the jobs of one study."""

import hashlib
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from noisyrec.analysis.results.keys import Notice
from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.pipeline.cache.source_files import Sources
from noisyrec.pipeline.plan.job import CACHE, PLANS, RECIPE, RESULTS, Job, MemoryLimit, digest
from noisyrec.pipeline.specs.base import Code, Folder, Spec, texts_in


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

    def job(self, name_or_folder: str) -> Job:
        if (name := name_or_folder.rpartition("/")[2]) not in self.by_name:
            raise UserError(
                f"{name} is not part of this study: the config, the data or the code "
                "changed after the job was planned. Run again."
            )
        return self.by_name[name]

    def freeze(self) -> Path:
        """Store the plan, so that this run's jobs follow it whatever is edited while they wait."""
        content = pickle.dumps(self, protocol=5)
        path = PLANS / f"{hashlib.sha256(content).hexdigest()[:16]}.pickle"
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
        code: Iterable[Code | None] = (),
        limit: MemoryLimit | None = None,
        outputs: Sequence[str] = (),
    ) -> Folder:
        """Plan the job that `spec` describes, and return its folder.

        `words` make its name, and `code` lists all that its step loads by name. A job that writes
        outside the cache gives its `outputs`.
        """
        rule, loaded = spec.step, [name.partition(":")[0] for name in code if name]
        modules = f"noisyrec.pipeline.steps.{rule}", *loaded
        readable = "_".join(re.sub(r"[^A-Za-z0-9.=-]+", "-", word)[:28] for word in words)
        name = f"{readable.lstrip('.')}-{digest([spec, self._code_digest(*modules)])}"
        folder = f"{CACHE}/{rule}/{name}"
        if name not in self.plan.by_name:
            recipe = [] if rule == "download" else [f"{folder}/{RECIPE}"]
            self.plan.by_name[name] = Job(
                rule,
                " ".join([rule, *words]),
                folder,
                list(self._inputs(spec)),
                [*(outputs or (f"{folder}/{one}" for one in spec.outputs)), *recipe],
                spec,
                self._sources.of(*modules),
                limit,
            )
        return folder

    def _inputs(self, spec: Spec) -> Iterator[str]:
        """Yield the outputs of each job whose folder the spec holds."""
        for text in dict.fromkeys(texts_in(spec)):
            if (job := self.plan.by_name.get(text.rpartition("/")[2])) and job.folder == text:
                yield from job.outputs if spec.reads_model else job.kept_outputs
