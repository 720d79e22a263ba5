"""The jobs of one model on one dataset and protocol: tune to evaluate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from noisyrec.analysis.results.cell import Cell
from noisyrec.config import resolve
from noisyrec.config.lookup import metric_named, model_named
from noisyrec.config.names import NO_RERANKER, RERANKERS
from noisyrec.models.building import model_class, reads_items
from noisyrec.models.contract import Model
from noisyrec.models.epochs import EpochModel
from noisyrec.models.training.schedule import Schedule
from noisyrec.pipeline.plan.job import Job
from noisyrec.pipeline.plan.split_jobs import PrivacyJobs
from noisyrec.pipeline.specs.models import (
    Compared,
    Evaluate,
    Recommend,
    Replay,
    Rerank,
    Train,
    Tune,
)
from noisyrec.pipeline.specs.results import FoldRecord, ModelRecord, RunRecord
from noisyrec.privacy.guarantees.setting import Privacy

MIN_LIST_DEPTH = 100
BY_EPOCHS, AT_ONCE = (
    "noisyrec.models.training.by_epochs:train",
    "noisyrec.models.training.at_once:train",
)
PRIVATELY = "noisyrec.models.training.private:train"


@dataclass(frozen=True)
class Fold:
    """One fold's jobs of one run."""

    split: Job
    training_data: Job
    training: Job
    lists: Job

    def record(self) -> FoldRecord:
        return FoldRecord(
            split=self.split.folder,
            training_data=self.training_data.folder,
            training=self.training.folder,
            lists=self.lists.folder,
        )


class ModelJobs:
    def __init__(self, rows: PrivacyJobs, name: str, always_validates: bool) -> None:
        self.rows, self.data, self.name, self.entry = rows, rows.data, name, model_named(name)
        self.model, self.config = self.entry.abilities, self.data.config
        self._add = self.data.planner.add
        self._validates = always_validates or self.model.validates
        self._metrics = [(metric, metric_named(metric)) for metric in self.config.metrics]
        self.hyperparameters = resolve.untuned(self.config, self.data.dataset, name)
        candidates = resolve.candidates(self.config, self.data.dataset, name)
        self.private_hyperparameters = resolve.private_hyperparameters(
            self.config, self.data.dataset, name
        )
        self._stand_ins = candidates[-1] if candidates else {}
        self.tune = self._tune(candidates) if candidates else None
        # The folds of each run whose lists are not re-ranked.
        self.plain: dict[tuple[Privacy, int], list[Fold]] = {}

    def cell(self, privacy: Privacy) -> Cell:
        data = self.data
        return Cell(data.dataset, data.protocol, self.name, privacy.label, privacy.epsilon)

    def record(self) -> ModelRecord:
        is_private = any(privacy.budget for privacy, _ in self.plain)
        return ModelRecord(
            dataset=self.data.dataset,
            protocol=self.data.protocol,
            model=self.name,
            hyperparameters=self.hyperparameters,
            private_hyperparameters=self.private_hyperparameters if is_private else {},
            tune=self.tune.folder if self.tune else None,
        )

    @property
    def reads_own_rows_only(self) -> bool:
        """Whether no other user's rows shape a list. Tuning and early stopping would read some."""
        return not (self.model.reads_other_users or self.tune or issubclass(self.model, EpochModel))

    def runs(self, privacies: Sequence[Privacy]) -> Iterator[RunRecord]:
        """Plan the runs, each cell's seeds in a row. `privacies` starts with that without DP."""
        seeds, plain = self.config.seeds, self.plain
        weighted = [(name, w) for name, weights in self.config.rerankers.items() for w in weights]
        for privacy, seed in product(privacies, seeds):
            plain[privacy, seed] = [self._lists(privacy, seed, fold) for fold in self.data.folds]
        for privacy, (reranker, weight), seed in product(
            privacies, [(NO_RERANKER, 0.0), *weighted], seeds
        ):
            folds, words = plain[privacy, seed], self._words(privacy, seed)
            if reranker != NO_RERANKER:
                words.append(f"{reranker}={weight:g}")
                folds = [
                    self._rerank(jobs, self.data.words(*words, fold=fold), reranker, weight)
                    for fold, jobs in enumerate(folds)
                ]
            is_baseline = not privacy.guarantee and reranker == NO_RERANKER
            baseline = None if is_baseline else plain[Privacy(), seed]
            yield RunRecord(
                cell=self.cell(privacy)._replace(reranker=reranker, reranker_weight=weight),
                seed=seed,
                folds=[jobs.record() for jobs in folds],
                evaluation=self._evaluate(words, folds, baseline).folder,
            )

    def _tune(self, candidates: list[dict[str, Any]]) -> Job:
        """Plan the tuning on seed 0 and the first fold, whatever the study's seeds are."""
        split = self.data.split(0, validates=True)
        rows = self.rows.perturb(split, Privacy(), 0, 0)
        words = self.data.words(self.name, "candidate")
        trainings = [
            self._train(words, split, rows, Privacy(), 0, 0, point) for point in candidates
        ]
        spec = Tune(candidates=candidates, trainings=[job.folder for job in trainings])
        return self._add(spec, self.data.words(self.name), needs=trainings)

    def _runs_once(self, privacy: Privacy) -> bool:
        return self.model.deterministic and not privacy.guarantee

    def _words(self, privacy: Privacy, seed: int) -> list[str]:
        """Name a run, without its seed if no seed changes it: jobs of one name are one job."""
        return [self.name, str(privacy), *([] if self._runs_once(privacy) else [f"seed={seed}"])]

    def _lists(self, privacy: Privacy, seed: int, fold: int) -> Fold:
        config, once = self.config, self._runs_once(privacy)
        words = self.data.words(*self._words(privacy, seed), fold=fold)
        split = self.data.split(fold, self._validates)
        rows = self.rows.perturb(split, privacy, seed, fold)
        training = self._train(words, split, rows, privacy, 0 if once else seed, fold)
        assert isinstance(training.spec, Train)
        spec = Recommend(
            split=split.folder,
            training_data=rows.folder,
            training=training.folder,
            depth=max(
                MIN_LIST_DEPTH, *config.lengths, config.rerank_candidates if config.rerankers else 0
            ),
            # Where the rows stay as they are, the two masks are one.
            mask=config.mask if privacy.perturbs_rows else "original",
            fakes_count_in_validation=self.rows.traits(privacy).fakes_count_in_validation,
            true_profiles=training.spec.true_profiles,
            model=training.spec.model,
            perturbed=privacy.perturbs_rows,
            decoys=config.decoys,
            decoy_seed=config.split_seed if config.decoys else 0,
        )
        # A stored scorer needs its class, which may be a user's own.
        needs, code = [split, rows, training], [training.spec.model]
        lists = self._add(spec, words, needs=needs, code=code, scores=training.spec)
        return Fold(split, rows, training, lists)

    def _train(
        self,
        words: list[str],
        split: Job,
        rows: Job,
        privacy: Privacy,
        seed: int,
        fold: int,
        candidate: dict[str, Any] | None = None,
    ) -> Job:
        entry, tune = self.entry, None if candidate else self.tune
        settings, by_epochs = self.hyperparameters, issubclass(self.model, EpochModel)
        trainer = BY_EPOCHS if by_epochs else AT_ONCE
        if privacy.budget:
            assert entry.private
            entry, settings, tune = entry.private, self.private_hyperparameters, self._shared_tune()
            trainer, by_epochs = PRIVATELY, False
        features = self._features(entry.abilities)
        spec = Train(
            split=split.folder,
            training_data=rows.folder,
            features=features.folder if features else None,
            model=entry.code,
            trainer=trainer,
            hyperparameters=settings | (candidate or {}),
            privacy=privacy,
            seed=seed,
            fold=fold,
            fakes_count_in_validation=by_epochs
            and self.rows.traits(privacy).fakes_count_in_validation,
            true_profiles=self.model.on_device or bool(privacy.budget),
            schedule=self._schedule() if by_epochs else None,
            tuned=tune.folder if tune else None,
            candidate=bool(candidate),
            stand_ins=self._stand_ins,
        )
        needs = [split, rows, tune, features]
        code = filter(None, [spec.trainer, spec.model, privacy.budget])
        return self._add(spec, words, needs=needs, code=code, limit=self.data.limit)

    def _features(self, model: type[Model]) -> Job | None:
        return self.data.features if reads_items(model) else None

    def _shared_tune(self) -> Job | None:
        """Return the tuning if it chooses a hyperparameter that private training has too."""
        shared = sorted(self._stand_ins.keys() & self.private_hyperparameters.keys())
        if shared:
            self.data.notice(
                f"{self.name}'s {' and '.join(shared)} under central DP comes from tuning without "
                "DP, which is outside the guarantee."
            )
        return self.tune if shared else None

    def replay(self, privacy: Privacy) -> Job:
        """Plan the replay check, which runs on the first fold with a seed of its own."""
        jobs = self.plain[privacy, self.config.seeds[0]][0]
        tune = self._shared_tune() if privacy.budget else None
        training = jobs.training.spec
        assert isinstance(training, Train)
        spec = Replay(
            split=training.split,
            features=training.features,
            model=training.model,
            hyperparameters=training.hyperparameters,
            tuned=training.tuned,
            privacy=privacy,
        )
        words = self.data.words(self.name, str(privacy))
        code = filter(None, [spec.model, privacy.budget])
        return self._add(
            spec,
            words,
            needs=[jobs.split, tune, self._features(model_class(spec.model))],
            code=code,
        )

    def _schedule(self) -> Schedule:
        training = self.config.training
        return Schedule(
            epochs=training.epochs,
            patience=training.patience,
            device=self.config.device,
            checkpoint_seconds=training.checkpoint_seconds,
        )

    def _rerank(self, jobs: Fold, words: list[str], reranker: str, weight: float) -> Fold:
        assert isinstance(jobs.training.spec, Train)
        private = jobs.training if jobs.training.spec.privacy.budget else None
        spec = Rerank(
            split=jobs.split.folder,
            training_data=jobs.training_data.folder,
            lists=jobs.lists.folder,
            reranker=RERANKERS[reranker],
            weight=weight,
            k=max(self.config.lengths),
            has_decoys=bool(self.config.decoys),
            candidates=max(self.config.rerank_candidates, *self.config.lengths),
            released=private.folder if private else None,
        )
        needs = [jobs.split, jobs.training_data, jobs.lists, private]
        return replace(jobs, lists=self._add(spec, words, needs=needs, code=[spec.reranker]))

    def _evaluate(self, words: list[str], folds: list[Fold], baseline: list[Fold] | None) -> Job:
        compared = [
            Compared(
                split=jobs.split.folder,
                lists=jobs.lists.folder,
                baseline=baseline[fold].lists.folder if baseline else None,
            )
            for fold, jobs in enumerate(folds)
        ]
        lists = [jobs.lists for run in (folds, baseline) for jobs in run or ()]
        return self._add(
            Evaluate(
                folds=compared,
                k=self.config.k,
                further_lengths=self.config.lengths[1:],
                metrics=self._metrics,
            ),
            self.data.words(*words),
            needs=[*(jobs.split for jobs in folds), *lists],
            code=[code for _, code in self._metrics],
        )
