"""The jobs of one model on one dataset and protocol: tune to evaluate."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from noisyrec.config import resolve
from noisyrec.config.names import BY_EPOCHS, NO_RERANKER, RERANKERS
from noisyrec.config.own_code import model_named
from noisyrec.plan.data_jobs import DataJobs, Privacy
from noisyrec.plan.job import Job, make_job

MIN_LIST_DEPTH = 100
# A fold's jobs: `preprocess`, `perturb`, `train` and `lists`.
Steps = dict[str, Job]


class ModelJobs:
    def __init__(self, data: DataJobs, name: str) -> None:
        self.data, self.name, self.model = data, name, model_named(name)
        self.config, self._add = data.config, data.plan.add
        candidates = resolve.candidates(self.config, data.dataset, name)
        self.hyperparameters = resolve.untuned(self.config, data.dataset, name)
        self.tune = self._tune(candidates) if candidates else None

    def runs(self, privacies: list[Privacy]) -> Iterator[dict[str, Any]]:
        """Each cell's seeds in a row. `privacies` starts with the run without DP."""
        seeds = self.config.seeds
        weighted = [(name, w) for name, weights in self.config.rerankers.items() for w in weights]
        plain = {
            (privacy, seed): [self._lists(privacy, seed, fold) for fold in self.data.folds]
            for privacy, seed in product(privacies, seeds)
        }
        for privacy, (reranker, weight), seed in product(
            privacies, [(NO_RERANKER, 0.0), *weighted], seeds
        ):
            folds, more = plain[privacy, seed], [self.name, str(privacy), f"seed={seed}"]
            if reranker != NO_RERANKER:
                more.append(f"{reranker}={weight:g}")
                folds = [
                    self._rerank(steps, more, fold, reranker, weight)
                    for fold, steps in enumerate(folds)
                ]
            compared = {"lists": folds}
            if not privacy.is_off or reranker != NO_RERANKER:
                compared["baseline"] = plain[privacies[0], seed]
            elif len(seeds) > 1:
                compared["retrained"] = plain[privacy, seeds[(seeds.index(seed) + 1) % len(seeds)]]
            yield {
                **{
                    "dataset": self.data.dataset,
                    "protocol": self.data.protocol,
                    "model": self.name,
                },
                **{"mechanism": privacy.mechanism, "epsilon": privacy.epsilon},
                **{"reranker": reranker, "reranker_weight": weight, "seed": seed},
                "folds": [_folders(steps) for steps in folds],
                "evaluate": self._evaluate(more, compared).folder,
            }

    def _tune(self, candidates: list[dict[str, Any]]) -> Job:
        """On seed 0 and the first fold, so that the choice does not follow the study's seeds."""
        split = self.data.split(0, validates=True)
        rows = self.data.perturb(split, Privacy(), 0, 0)
        words = self.data.words(self.name, "candidate")
        trainings = [
            self._train(words, split, rows, Privacy(), 0, 0, point) for point in candidates
        ]
        settings = {"candidates": candidates, "trainings": [job.folder for job in trainings]}
        return self._add(make_job("tune", self.data.words(self.name), settings, needs=trainings))

    def _lists(self, privacy: Privacy, seed: int, fold: int) -> Steps:
        config, model = self.config, self.model
        once = model.deterministic and privacy.is_off
        words = self.data.words(self.name, str(privacy), *[f"seed={seed}"] * (not once), fold=fold)
        split = self.data.split(fold, model.validates)
        rows = self.data.perturb(split, privacy, seed, fold)
        trained = self._train(words, split, rows, privacy, 0 if once else seed, fold)
        needs = {"split": split, "training_data": rows, "model": trained}
        settings = _folders(needs) | {
            "scorer": model.scorer,
            "depth": max(MIN_LIST_DEPTH, config.k),
            # Without DP, the two masks are one.
            "mask": "original" if privacy.is_off else config.mask,
            "on_device": model.on_device,
        }
        if config.decoys:
            settings |= {"decoys": config.decoys, "decoy_seed": config.split_seed}
        # A pickled model needs its class, which may be a user's own.
        units = [model.scorer] + [model.learner] * (model.trainer != BY_EPOCHS)
        lists = self._add(make_job("recommend", words, settings, needs=needs.values(), units=units))
        return {"preprocess": split, "perturb": rows, "train": trained, "lists": lists}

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
        model, options = self.model, {}
        needs = {"split": split, "training_data": rows}
        if not candidate and self.tune:
            needs["tuned"] = self.tune
        told = {"epsilon": privacy.epsilon} if model.debiases else {}
        settings = _folders(needs) | {
            "trainer": model.trainer,
            "learner": model.learner,
            "hyperparameters": self.hyperparameters | (candidate or {}) | model.arguments | told,
            **{"seed": seed, "epsilon": privacy.epsilon, "fold": fold},
            "candidate": bool(candidate),
            "with_values": bool(model.feedback),
            "on_device": model.on_device,
        }
        if model.trainer == BY_EPOCHS:
            settings |= self.config.training.model_dump() | {"device": self.config.device}
            options["checkpoint_seconds"] = settings.pop("checkpoint_seconds")
        job = make_job(
            "train",
            words,
            settings,
            needs=needs.values(),
            units=[model.trainer, model.learner],
            options=options,
            limit=self.data.limit() if model.dense else None,
        )
        return self._add(job)

    def _rerank(
        self, steps: Steps, more: list[str], fold: int, reranker: str, weight: float
    ) -> Steps:
        needs = {
            "split": steps["preprocess"],
            "training_data": steps["perturb"],
            "lists": steps["lists"],
        }
        settings = _folders(needs) | {"reranker": RERANKERS[reranker], "weight": weight}
        settings |= {"k": self.config.k, "has_decoys": bool(self.config.decoys)}
        words, units = self.data.words(*more, fold=fold), [RERANKERS[reranker]]
        job = make_job("rerank", words, settings, needs=needs.values(), units=units)
        return steps | {"lists": self._add(job)}

    def _evaluate(self, more: list[str], compared: dict[str, list[Steps]]) -> Job:
        folds = [
            {role: run[fold]["lists"] for role, run in compared.items()} for fold in self.data.folds
        ]
        split = compared["lists"][0]["preprocess"]
        settings = {"split": split.folder, "folds": [*map(_folders, folds)], "k": self.config.k}
        needs = [split, *(job for fold in folds for job in fold.values())]
        return self._add(make_job("evaluate", self.data.words(*more), settings, needs=needs))


def _folders(jobs: dict[str, Job]) -> dict[str, Any]:
    return {role: job.folder for role, job in jobs.items()}
