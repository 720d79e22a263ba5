"""Plan the jobs that read one dataset, split it under one protocol, and run mechanisms on it."""

from collections.abc import Iterable
from functools import cache, cached_property

from noisyrec.analysis.results.keys import Notice
from noisyrec.config import resolve
from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import WHOLE, DataFile, data_files
from noisyrec.config.lookup import mechanism_named
from noisyrec.config.protocols import PROTOCOLS
from noisyrec.config.schema import Config
from noisyrec.config.unused_source_settings import settings_without_effect
from noisyrec.cost import DataSize
from noisyrec.data.reading.columns import plain_name
from noisyrec.loading import load
from noisyrec.pipeline.cache.fingerprints import checksum_of
from noisyrec.pipeline.plan.job import MemoryLimit
from noisyrec.pipeline.plan.plan import Planner
from noisyrec.pipeline.specs import reading
from noisyrec.pipeline.specs.base import Code, Folder, Spec
from noisyrec.pipeline.specs.privacy import Audit, GroupAttribute, Perturb, RowMechanism
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.privacy.mechanisms.mechanism import Traits


class SplitJobs:
    """Plans jobs on request, and returns their folders. A job asked for twice is planned once."""

    def __init__(self, planner: Planner, config: Config, dataset: str, protocol: str) -> None:
        self.planner, self.config = planner, config
        self.dataset, self.protocol = dataset, protocol
        self.by_time = PROTOCOLS[protocol].by_time
        self.source = config.source(dataset)
        self.files = data_files(dataset, self.source)
        self.has_groups = bool(self.files.users) and self.source.groups != []
        self.attributes: Folder | None = None
        self._settings = resolve.protocol_settings(config, dataset, protocol)
        self.folds = range(self._settings.get("folds", 1))
        self._published = resolve.published_counts(config, dataset, protocol)
        size = DataSize(*self._published.values()) if self._published else None
        self._limit = MemoryLimit(config.memory_gb, size)
        self.split, self._named = cache(self._split), cache(mechanism_named)
        for notice in settings_without_effect(
            self.source, self.files, config.is_by_time, lambda: self.feedback
        ):
            self.notice(f"{dataset}: {notice}")

    def notice(self, text: str, mechanism: str | None = None) -> None:
        self.planner.plan.notice(Notice(text, self.dataset, self.protocol, mechanism=mechanism))

    def add(
        self, spec: Spec, *words: str, fold: int | None = None, code: Iterable[Code | None] = ()
    ) -> Folder:
        """Plan a job, whose name has the dataset and the protocol, the `words` and the fold."""
        numbered = [f"fold={fold}"] if fold is not None and len(self.folds) > 1 else []
        name = [self.dataset, self.protocol, *words, *numbered]
        return self.planner.add(spec, name, code=code, limit=self._limit)

    @cached_property
    def feedback(self) -> str:
        """Say what the rows hold: `ratings`, `counts` or `events`."""
        if self.dataset in DATASETS:
            return DATASETS[self.dataset].feedback
        file = next(iter(self.files.rows.values()))
        # Loaded only now: reading needs libraries that would slow down every start.
        return self.source.feedback or load("noisyrec.data.sources:feedback_of")(file)

    def _split(self, fold: int, validates: bool) -> Folder:
        """Plan one fold. If it `validates`, it has validation rows under any protocol."""
        code: Code | None = PROTOCOLS[self.protocol].code
        details = self._settings
        if "folds" in details:
            details = details | {"fold": fold, "valid": details["valid"] if validates else 0}
        elif WHOLE not in self.files.rows and self.protocol == "holdout":
            carved = validates and "valid" not in self.files.rows
            code, details = None, {"valid": details["valid"] if carved else 0}
        spec = reading.Preprocess(
            files=[self._input(part, file) for part, file in self.files.rows.items()],
            filters=reading.Filters(**resolve.filters(self.config, self.dataset, self.protocol)),
            published=self._published,
            protocol=code,
            by_time=self.by_time,
            repeats=self.by_time and self.source.repeats,
            protocol_settings=details,
            split_seed=self.config.split_seed,
        )
        return self.add(spec, fold=fold, code=[code])

    def add_attributes(self, split: Folder) -> None:
        """Plan the reading of the users' groups and the items' providers, if there are any."""
        files = [self._input("user", file) for file in self.files.users if self.has_groups]
        files += [self._input("item", file) for file in self.files.items]
        groups = self.source.groups or None
        if (known := DATASETS.get(self.dataset)) and not self.source.users:
            groups = groups or list(known.groups)
            if len(self.files.users) < len(known.users):
                names = ", ".join(member.filename for member in known.users)
                self.notice(f"{self.dataset} lacks groups: put {names} beside its ratings.")
        if files:
            self.attributes = self.add(
                reading.Attributes(split=split, files=files, groups=groups, bins=self.source.bins)
            )

    @cached_property
    def features(self) -> Folder | None:
        """The job that encodes the items' features. It is planned once a model asks for it."""
        if not (self.files.catalogue and self.files.features):
            return None
        spec = reading.Features(files=[self._input("item", self.files.catalogue)])
        return self.planner.add(spec, [self.dataset])

    def _input(self, part: str, file: DataFile) -> reading.InputFile:
        """Describe a file to the step that reads it, and plan its download if it has one."""
        path, download = str(file.path), None
        if file.download:
            # Snakemake deletes a job's outputs before it runs, so each file has a job of its own.
            files = (*self.files.rows.values(), *self.files.users)
            spec = reading.Download(
                url=file.download.url,
                checksum=file.download.checksum,
                path=path,
                names=sorted({one.path.name for one in files if one.download}),
            )
            download = self.planner.add(spec, [self.dataset], outputs=[path])
        return reading.InputFile(
            part=part, layout=file.layout, checksum=checksum_of(file), path=path, download=download
        )

    def traits(self, privacy: Privacy) -> Traits:
        return self._named(privacy.mechanism).traits if privacy.perturbs_rows else Traits()

    def _mechanism(self, privacy: Privacy) -> RowMechanism:
        entry, groups = self._named(privacy.mechanism), None
        if entry.needs_groups:
            assert self.attributes
            name = dict(privacy.parameters).get("attribute", entry.parameters["attribute"].default)
            groups = GroupAttribute(attributes=self.attributes, name=plain_name(str(name)))
        return RowMechanism(code=entry.code, privacy=privacy, groups=groups)

    def perturb(self, split: Folder, privacy: Privacy, seed: int, fold: int) -> Folder:
        if not privacy.perturbs_rows:
            return self.add(Perturb(split=split), str(Privacy()), fold=fold)
        mechanism = self._mechanism(privacy)
        spec = Perturb(split=split, mechanism=mechanism, seed=seed, fold=fold)
        return self.add(spec, str(privacy), f"seed={seed}", fold=fold, code=[mechanism.code])

    def audit(self, split: Folder, privacy: Privacy) -> Folder:
        mechanism = self._mechanism(privacy)
        spec = Audit(split=split, mechanism=mechanism, trials=self.config.audit.trials)
        return self.add(spec, str(privacy), code=[mechanism.code])
