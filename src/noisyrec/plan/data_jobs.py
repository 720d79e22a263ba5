"""The jobs that make one dataset's rows under one protocol: download to perturb, and the audit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from noisyrec.config import resolve
from noisyrec.config.datasets import DATASETS, Download
from noisyrec.config.locations import WHOLE, DataFile, data_files
from noisyrec.config.names import NO_MECHANISM, PROTOCOLS
from noisyrec.config.own_code import mechanism_named
from noisyrec.config.schema import Config
from noisyrec.plan.fingerprints import identify
from noisyrec.plan.job import Job, make_job
from noisyrec.plan.plan import Plan


@dataclass(frozen=True)
class Privacy:
    mechanism: str = NO_MECHANISM
    epsilon: float = math.inf

    @property
    def is_off(self) -> bool:
        return self.mechanism == NO_MECHANISM

    def __str__(self) -> str:
        return "no-DP" if self.is_off else f"{self.mechanism}={self.epsilon:g}"


class DataJobs:
    """Each method adds its job to the plan, if it is not there yet."""

    def __init__(self, plan: Plan, config: Config, dataset: str, protocol: str) -> None:
        self.plan, self.config = plan, config
        self.dataset, self.protocol = dataset, protocol
        self.source = config.source(dataset)
        self.files = data_files(dataset, self.source)
        self._settings = resolve.protocol_settings(config, dataset, protocol)
        self.folds = range(self._settings.get("folds", 1))
        self._published = resolve.published_counts(config, dataset, protocol)
        self._splits: dict[tuple[int, bool], Job] = {}

    def words(self, *more: str, fold: int | None = None) -> list[str]:
        numbered = [f"fold={fold}"] if fold is not None and len(self.folds) > 1 else []
        return [self.dataset, self.protocol, *more, *numbered]

    def limit(self) -> dict[str, Any]:
        return {"gigabytes": self.config.memory_gb, "published": self._published}

    def split(self, fold: int, validates: bool) -> Job:
        """Under a protocol without validation rows, only the models that need them get any."""
        if (fold, validates) not in self._splits:
            self._splits[fold, validates] = self._preprocess(fold, validates)
        return self._splits[fold, validates]

    def _preprocess(self, fold: int, validates: bool) -> Job:
        code: str | None = PROTOCOLS[self.protocol].code
        details = self._settings
        if "folds" in details:
            details = details | {"fold": fold, "valid": details["valid"] * validates}
        elif WHOLE not in self.files.rows:
            carved = validates and "valid" not in self.files.rows
            code, details = None, {"valid": details["valid"] * carved}
        built_in = DATASETS.get(self.dataset)
        settings = {
            "columns": self.source.columns.named("user", "item", "rating", "count"),
            "feedback": built_in.feedback if built_in else self.source.feedback,
            "filters": resolve.filters(self.config, self.dataset, self.protocol),
            "published": self._published,
            "protocol": code,
            "protocol_settings": details,
            "split_seed": self.config.split_seed,
        }
        files = list(self.files.rows.items())
        return self._reading(
            "preprocess", self.words(fold=fold), files, settings, units=[code] if code else []
        )

    def attributes(self, split: Job) -> Job | None:
        files = [("user", file) for file in self.files.users if self.source.groups != []]
        files += [("item", file) for file in self.files.items]
        expected = DATASETS[self.dataset].users if self.dataset in DATASETS else ()
        if len(self.files.users) < len(expected) and not self.source.users:
            names = ", ".join(member.filename for member in expected)
            self.plan.notice(f"{self.dataset} lacks groups: put {names} beside its ratings.")
        if not files:
            return None
        own_file = self.source.users or self.dataset not in DATASETS
        usual = None if own_file else list(DATASETS[self.dataset].groups)
        settings = {
            "split": split.folder,
            "columns": self.source.columns.named(
                "user", "item", "user_key", "item_key", "provider"
            ),
            "groups": self.source.groups or usual,
            "bins": self.source.bins,
        }
        return self._reading("attributes", self.words(), files, settings, needs=[split])

    def _reading(
        self,
        rule: str,
        words: list[str],
        files: Sequence[tuple[str, DataFile]],
        settings: dict[str, Any],
        **more: Any,
    ) -> Job:
        """A file's content is part of the recipe, and its place is not."""
        contents, locations = [], []
        for part, file in files:
            if file.download:
                self._download(file.download, file.path)
            checksum, location = identify(file)
            contents.append({"part": part, "checksum": checksum, "layout": file.layout})
            locations.append(location)
        paths, options = [file.path for _, file in files], {"locations": locations}
        settings = settings | {"files": contents}
        return self.plan.add(make_job(rule, words, settings, files=paths, options=options, **more))

    def _download(self, download: Download, path: Path) -> None:
        # Snakemake deletes a job's outputs before it runs, so each file has a job of its own.
        files = (*self.files.rows.values(), *self.files.users)
        names = sorted({file.path.name for file in files if file.download})
        settings = {
            "url": download.url,
            "checksum": download.checksum,
            "doubtful": download.doubtful,
        }
        job = make_job("download", [self.dataset], settings | {"path": str(path), "names": names})
        self.plan.add(replace(job, outputs=[str(path)]))

    def perturb(self, split: Job, privacy: Privacy, seed: int, fold: int) -> Job:
        settings: dict[str, Any] = {"split": split.folder}
        if privacy.is_off:
            words = self.words(str(privacy), fold=fold)
            return self.plan.add(make_job("perturb", words, settings, needs=[split]))
        mechanism = mechanism_named(privacy.mechanism)
        settings |= {"mechanism": mechanism.code, "epsilon": privacy.epsilon}
        job = make_job(
            "perturb",
            self.words(str(privacy), f"seed={seed}", fold=fold),
            settings | {"seed": seed, "fold": fold},
            needs=[split],
            units=[mechanism.code],
            limit=self.limit() if mechanism.dense else None,
        )
        return self.plan.add(job)

    def audit(self, split: Job, privacy: Privacy) -> Job:
        mechanism = mechanism_named(privacy.mechanism)
        settings = {
            "split": split.folder,
            "mechanism": mechanism.code,
            "analytic": mechanism.analytic,
        }
        job = make_job(
            "audit",
            self.words(str(privacy)),
            settings | {"epsilon": privacy.epsilon, "trials": self.config.audit.trials},
            needs=[split],
            units=filter(None, [mechanism.code, mechanism.analytic]),
            limit=self.limit() if mechanism.dense else None,
        )
        return self.plan.add(job)
