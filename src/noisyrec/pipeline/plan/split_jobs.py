"""The jobs that read one dataset, split it under one protocol, and run mechanisms on it."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from noisyrec.analysis.results.notice import Notice
from noisyrec.config import resolve
from noisyrec.config.datasets import DATASETS, Download
from noisyrec.config.locations import WHOLE, DataFile, data_files
from noisyrec.config.lookup import mechanism_named
from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.schema import Config
from noisyrec.config.unused_source_settings import idle_settings
from noisyrec.cost import DataSize
from noisyrec.data.reading.columns import plain_name
from noisyrec.loading import load
from noisyrec.pipeline.cache.fingerprints import checksum_of
from noisyrec.pipeline.plan.job import Job, MemoryLimit
from noisyrec.pipeline.plan.plan import Planner
from noisyrec.pipeline.specs import reading
from noisyrec.pipeline.specs.privacy import Audit, GroupAttribute, Perturb, RowMechanism
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.privacy.mechanisms.mechanism import Traits


class SplitJobs:
    def __init__(self, planner: Planner, config: Config, dataset: str, protocol: str) -> None:
        self.planner, self.config = planner, config
        self.dataset, self.protocol = dataset, protocol
        self.by_time = PROTOCOLS[protocol].by_time
        self.source = config.source(dataset)
        self.files = data_files(dataset, self.source)
        self._settings = resolve.protocol_settings(config, dataset, protocol)
        self.folds = range(self._settings.get("folds", 1))
        self._published = resolve.published_counts(config, dataset, protocol)
        self._splits: dict[tuple[int, bool], Job] = {}
        timed = any(PROTOCOLS[name].by_time for name in config.protocols)
        for notice in idle_settings(self.source, self.files, timed, lambda: self.feedback):
            self.notice(f"{dataset}: {notice}")

    def notice(self, text: str, mechanism: str | None = None) -> None:
        self.planner.plan.notice(Notice(text, self.dataset, self.protocol, mechanism=mechanism))

    def words(self, *more: str, fold: int | None = None) -> list[str]:
        numbered = [f"fold={fold}"] if fold is not None and len(self.folds) > 1 else []
        return [self.dataset, self.protocol, *more, *numbered]

    @cached_property
    def limit(self) -> MemoryLimit:
        sizes = [self._published.get(key, 0) for key in ("users", "items", "interactions")]
        return MemoryLimit(self.config.memory_gb, DataSize(*sizes) if self._published else None)

    @cached_property
    def feedback(self) -> str:
        """Say what the rows hold: `ratings`, `counts` or `events`."""
        if self.dataset in DATASETS:
            return DATASETS[self.dataset].feedback
        file = next(iter(self.files.rows.values()))
        # Loaded only now: reading needs libraries that would slow down every start.
        return self.source.feedback or load("noisyrec.data.sources:feedback_of")(file)

    def split(self, fold: int, validates: bool) -> Job:
        """Return one fold's job. If it `validates`, it has validation rows under any protocol."""
        if (fold, validates) not in self._splits:
            self._splits[fold, validates] = self._preprocess(fold, validates)
        return self._splits[fold, validates]

    def _preprocess(self, fold: int, validates: bool) -> Job:
        code: str | None = PROTOCOLS[self.protocol].code
        details = self._settings
        if "folds" in details:
            details = details | {"fold": fold, "valid": details["valid"] if validates else 0}
        elif WHOLE not in self.files.rows and self.protocol == "holdout":
            carved = validates and "valid" not in self.files.rows
            code, details = None, {"valid": details["valid"] if carved else 0}
        files = list(self.files.rows.items())
        spec = reading.Preprocess(
            files=self._inputs(files),
            filters=reading.Filters(**resolve.filters(self.config, self.dataset, self.protocol)),
            published=self._published,
            protocol=code,
            by_time=self.by_time,
            repeats=self.by_time and self.source.repeats,
            protocol_settings=details,
            split_seed=self.config.split_seed,
        )
        return self.planner.add(
            spec, self.words(fold=fold), downloads=self._downloads(files), code=filter(None, [code])
        )

    def attributes(self, split: Job) -> Job | None:
        files = [("user", file) for file in self.files.users if self.source.groups != []]
        files += [("item", file) for file in self.files.items]
        expected = DATASETS[self.dataset].users if self.dataset in DATASETS else ()
        if len(self.files.users) < len(expected) and not self.source.users:
            names = ", ".join(member.filename for member in expected)
            self.notice(f"{self.dataset} lacks groups: put {names} beside its ratings.")
        if not files:
            return None
        own_file = self.source.users or self.dataset not in DATASETS
        usual = None if own_file else list(DATASETS[self.dataset].groups)
        spec = reading.Attributes(
            split=split.folder,
            files=self._inputs(files),
            groups=self.source.groups or usual,
            bins=self.source.bins,
        )
        return self.planner.add(spec, self.words(), needs=[split], downloads=self._downloads(files))

    @cached_property
    def features(self) -> Job | None:
        """The job that encodes the items' features. It is planned once a model asks for it."""
        if not (self.files.catalogue and self.files.features):
            return None
        files = [("item", self.files.catalogue)]
        spec = reading.Features(files=self._inputs(files))
        return self.planner.add(spec, [self.dataset], downloads=self._downloads(files))

    def _inputs(self, files: Sequence[tuple[str, DataFile]]) -> list[reading.InputFile]:
        return [
            reading.InputFile(
                part=part, layout=file.layout, checksum=checksum_of(file), path=str(file.path)
            )
            for part, file in files
        ]

    def _downloads(self, files: Sequence[tuple[str, DataFile]]) -> list[Path]:
        return [self._download(file.download, file.path) for _, file in files if file.download]

    def _download(self, download: Download, path: Path) -> Path:
        # Snakemake deletes a job's outputs before it runs, so each file has a job of its own.
        files = (*self.files.rows.values(), *self.files.users)
        spec = reading.Download(
            url=download.url,
            checksum=download.checksum,
            path=str(path),
            names=sorted({file.path.name for file in files if file.download}),
        )
        self.planner.add(spec, [self.dataset], outputs=[str(path)])
        return path


class PrivacyJobs:
    def __init__(self, data: SplitJobs, attributes: Job | None) -> None:
        self.data, self.attributes = data, attributes
        self._add, self._named = data.planner.add, cache(mechanism_named)

    def traits(self, privacy: Privacy) -> Traits:
        return self._named(privacy.mechanism).traits if privacy.perturbs_rows else Traits()

    def _mechanism(self, privacy: Privacy) -> tuple[RowMechanism, list[Job]]:
        """Return the mechanism's spec, and the jobs other than the split that it depends on."""
        entry = self._named(privacy.mechanism)
        if not entry.needs_groups:
            return RowMechanism(code=entry.code, privacy=privacy), []
        assert self.attributes
        name = dict(privacy.parameters).get("attribute", entry.parameters["attribute"].default)
        groups = GroupAttribute(attributes=self.attributes.folder, name=plain_name(str(name)))
        return RowMechanism(code=entry.code, privacy=privacy, groups=groups), [self.attributes]

    def perturb(self, split: Job, privacy: Privacy, seed: int, fold: int) -> Job:
        data = self.data
        if not privacy.perturbs_rows:
            words = data.words(str(Privacy()), fold=fold)
            return self._add(Perturb(split=split.folder), words, needs=[split])
        mechanism, needs = self._mechanism(privacy)
        return self._add(
            Perturb(split=split.folder, mechanism=mechanism, seed=seed, fold=fold),
            data.words(str(privacy), f"seed={seed}", fold=fold),
            needs=[split, *needs],
            code=[mechanism.code],
            limit=data.limit,
        )

    def audit(self, split: Job, privacy: Privacy) -> Job:
        mechanism, needs = self._mechanism(privacy)
        return self._add(
            Audit(split=split.folder, mechanism=mechanism, trials=self.data.config.audit.trials),
            self.data.words(str(privacy)),
            needs=[split, *needs],
            code=[mechanism.code],
            limit=self.data.limit,
        )
