"""The jobs that run a mechanism on one dataset and protocol."""

from functools import cache

from noisyrec.config.lookup import mechanism_named
from noisyrec.data.reading.columns import plain_name
from noisyrec.pipeline.plan.job import Job
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.pipeline.specs.privacy import Audit, GroupAttribute, Perturb, RowMechanism
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.privacy.mechanisms.mechanism import Traits


class PrivacyJobs:
    def __init__(self, data: SplitJobs, attributes: Job | None) -> None:
        self.data, self.attributes = data, attributes
        self._add, self._named = data.planner.add, cache(mechanism_named)

    def traits(self, privacy: Privacy) -> Traits:
        return self._named(privacy.mechanism).traits if privacy.perturbs_rows else Traits()

    def _mechanism(self, privacy: Privacy) -> tuple[RowMechanism, list[Job]]:
        """With the jobs that it needs beside the split."""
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
