"""Plan the jobs of one model on one dataset and protocol, from its tuning to its evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from noisyrec.analysis.results.keys import Cell
from noisyrec.config import resolve
from noisyrec.config.lookup import metric_named, model_named
from noisyrec.config.names import NO_RERANKER, RERANKERS
from noisyrec.models.building import reads_items
from noisyrec.models.epochs import EpochModel
from noisyrec.models.training.schedule import Schedule
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.pipeline.specs import models as specs
from noisyrec.pipeline.specs.base import Folder
from noisyrec.pipeline.specs.results import Fold, ModelRecord, RunRecord
from noisyrec.privacy.guarantees.setting import Privacy

MIN_LIST_DEPTH = 100
AT_ONCE = "noisyrec.models.training.at_once:train"
BY_EPOCHS = "noisyrec.models.training.by_epochs:train"
PRIVATELY = "noisyrec.models.training.private:train"


class ModelJobs:
    """Plans a model's tuning at once, and its runs and checks on request."""

    def __init__(self, data: SplitJobs, name: str, always_validates: bool) -> None:
        self.data, self.name, self.entry = data, name, model_named(name)
        self.model, self.config = self.entry.abilities, data.config
        self._validates = always_validates or self.model.validates
        self._metrics = [(metric, metric_named(metric)) for metric in self.config.metrics]
        self._settings = resolve.untuned(self.config, data.dataset, name)
        self._private_settings = resolve.private_hyperparameters(self.config, data.dataset, name)
        candidates = resolve.candidates(self.config, data.dataset, name)
        self._stand_ins = candidates[-1] if candidates else {}
        self._tuned = self._tune(candidates) if candidates else None
        # The folds of each run whose lists are not re-ranked.
        self.plain: dict[tuple[Privacy, int], list[Fold]] = {}

    def cell(self, privacy: Privacy) -> Cell:
        data = self.data
        return Cell(data.dataset, data.protocol, self.name, privacy.label, privacy.epsilon)

    def record(self) -> ModelRecord:
        is_private = any(privacy.budget for privacy, _ in self.plain)
        return ModelRecord(
            cell=self.cell(Privacy()),
            hyperparameters=self._settings,
            private_hyperparameters=self._private_settings if is_private else {},
            tune=self._tuned,
        )

    @property
    def reads_own_rows_only(self) -> bool:
        """Whether no other user's rows shape a list. Tuning and early stopping would read some."""
        model = self.model
        return not (model.reads_other_users or self._tuned or issubclass(model, EpochModel))

    def runs(self, privacies: Sequence[Privacy]) -> Iterator[RunRecord]:
        """Plan the runs, each cell's seeds in a row. The first of `privacies` must be no DP."""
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
                folds = [self._rerank(jobs, words, reranker, weight) for jobs in folds]
            is_baseline = not privacy.guarantee and reranker == NO_RERANKER
            baseline = None if is_baseline else plain[Privacy(), seed]
            yield RunRecord(
                cell=self.cell(privacy)._replace(reranker=reranker, reranker_weight=weight),
                seed=seed,
                folds=folds,
                evaluation=self._evaluate(words, folds, baseline),
            )

    def _tune(self, candidates: list[dict[str, Any]]) -> Folder:
        """Plan the tuning on seed 0 and the first fold, whatever the study's seeds are."""
        trainings = [self._train(Privacy(), 0, 0, point).folder for point in candidates]
        return self.data.add(specs.Tune(candidates=candidates, trainings=trainings), self.name)

    def _runs_once(self, privacy: Privacy) -> bool:
        return self.model.deterministic and not privacy.guarantee

    def _words(self, privacy: Privacy, seed: int) -> list[str]:
        """Name a run, without its seed if no seed changes it: jobs of one name are one job."""
        return [self.name, str(privacy), *([] if self._runs_once(privacy) else [f"seed={seed}"])]

    def _lists(self, privacy: Privacy, seed: int, fold: int) -> Fold:
        config = self.config
        model = self._train(privacy, 0 if self._runs_once(privacy) else seed, fold)
        split, rows = model.spec.split, model.spec.training_data
        candidates = config.rerank_candidates if config.rerankers else 0
        spec = specs.Recommend(
            split=split,
            training_data=rows,
            model=model,
            depth=max(MIN_LIST_DEPTH, *config.lengths, candidates),
            # Where the rows stay as they are, the two masks are one.
            mask=config.mask if privacy.perturbs_rows else "original",
            fakes_count_in_validation=self.data.traits(privacy).fakes_count_in_validation,
            decoys=config.decoys,
            decoy_seed=config.split_seed if config.decoys else 0,
        )
        # A stored scorer needs its class, which may be a user's own.
        lists = self.data.add(spec, *self._words(privacy, seed), fold=fold, code=[model.spec.model])
        return Fold(split=split, training_data=rows, model=model, lists=lists)

    def _train(
        self, privacy: Privacy, seed: int, fold: int, candidate: dict[str, Any] | None = None
    ) -> specs.TrainedModel:
        data, entry, settings = self.data, self.entry, self._settings | (candidate or {})
        tuned, trainer, schedule = None if candidate else self._tuned, AT_ONCE, None
        if privacy.budget:
            assert entry.private
            entry, settings = entry.private, self._private_settings
            tuned, trainer = self._shared_tune(), PRIVATELY
        elif issubclass(self.model, EpochModel):
            trainer = BY_EPOCHS
            schedule = Schedule(**self.config.training.model_dump(), device=self.config.device)
        split = data.split(fold, self._validates or bool(candidate))
        counts_fakes = data.traits(privacy).fakes_count_in_validation
        spec = specs.Train(
            split=split,
            training_data=data.perturb(split, privacy, seed, fold),
            features=data.features if reads_items(entry.abilities) else None,
            model=entry.code,
            trainer=trainer,
            hyperparameters=settings,
            privacy=privacy,
            seed=seed,
            fold=fold,
            fakes_count_in_validation=bool(schedule) and counts_fakes,
            true_profiles=self.model.on_device or bool(privacy.budget),
            schedule=schedule,
            tuned=tuned,
            candidate=bool(candidate),
            stand_ins=self._stand_ins,
        )
        words = [self.name, "candidate"] if candidate else self._words(privacy, seed)
        code = [trainer, spec.model, privacy.budget]
        folder = data.add(spec, *words, fold=None if candidate else fold, code=code)
        return specs.TrainedModel(folder=folder, spec=spec)

    def _shared_tune(self) -> Folder | None:
        """Return the tuning if it chooses a hyperparameter that private training has too."""
        if not (shared := sorted(self._stand_ins.keys() & self._private_settings.keys())):
            return None
        self.data.notice(
            f"{self.name}'s {' and '.join(shared)} under central DP comes from tuning without "
            "DP, which is outside the guarantee."
        )
        return self._tuned

    def replay(self, privacy: Privacy) -> Folder:
        """Plan the replay check, which runs on the first fold with a seed of its own."""
        training = self.plain[privacy, self.config.seeds[0]][0].model.spec
        spec = specs.Replay(
            split=training.split,
            features=training.features,
            model=training.model,
            hyperparameters=training.hyperparameters,
            tuned=training.tuned,
            privacy=privacy,
        )
        return self.data.add(spec, self.name, str(privacy), code=[spec.model, privacy.budget])

    def _rerank(self, jobs: Fold, words: list[str], reranker: str, weight: float) -> Fold:
        training = jobs.model.spec
        spec = specs.Rerank(
            split=jobs.split,
            training_data=jobs.training_data,
            lists=jobs.lists,
            reranker=RERANKERS[reranker],
            weight=weight,
            k=max(self.config.lengths),
            has_decoys=bool(self.config.decoys),
            candidates=max(self.config.rerank_candidates, *self.config.lengths),
            released=jobs.model.folder if training.privacy.budget else None,
        )
        lists = self.data.add(spec, *words, fold=training.fold, code=[spec.reranker])
        return replace(jobs, lists=lists)

    def _evaluate(self, words: list[str], folds: list[Fold], baseline: list[Fold] | None) -> Folder:
        compared = [
            specs.Compared(
                split=jobs.split,
                lists=jobs.lists,
                baseline=baseline[fold].lists if baseline else None,
            )
            for fold, jobs in enumerate(folds)
        ]
        spec = specs.Evaluate(folds=compared, lengths=self.config.lengths, metrics=self._metrics)
        return self.data.add(spec, *words, code=[code for _, code in self._metrics])
