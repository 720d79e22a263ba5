"""Expanding a config into jobs: dataset x protocol x model x mechanism x epsilon x seed."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

from noisyrec.config.datasets import Download
from noisyrec.config.names import MECHANISMS, MODELS, NO_MECHANISM, PROTOCOLS
from noisyrec.config.resolve import data_file, hyperparameters
from noisyrec.config.schema import Config
from noisyrec.plan.fingerprints import remembered_checksum
from noisyrec.plan.job import DOWNLOADS, RESULTS, STAMP, Job, make_job
from noisyrec.plan.plan import Plan

MIN_LIST_DEPTH = 100
STUDY_TABLES = ("summary", "per_seed", "datasets", "runs", "learning_curves")


def plan_study(config: Config) -> Plan:
    grid = _Grid(config)
    for dataset, protocol in product(config.datasets, config.protocols):
        grid.add_split(dataset, protocol)
    grid.add_results()
    return Plan(config.study, config.device, grid.jobs)


class _Grid:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.jobs: list[Job] = []
        self.splits: list[dict[str, str]] = []
        self.runs: list[dict[str, Any]] = []
        self.hyperparameters = {
            dataset: {model: hyperparameters(config, dataset, model) for model in config.models}
            for dataset in config.datasets
        }

    def _add(self, job: Job) -> Job:
        self.jobs.append(job)
        return job

    def add_split(self, dataset: str, protocol: str) -> None:
        config = self.config
        split = self._preprocess(dataset, protocol)
        self.splits.append({"dataset": dataset, "protocol": protocol, "folder": split.folder})
        privacies = [(NO_MECHANISM, math.inf), *product(config.mechanisms, config.epsilons)]
        baselines: dict[tuple[str, int], Job] = {}
        for model, (mechanism, epsilon), seed in product(config.models, privacies, config.seeds):
            privacy = "no-DP" if mechanism == NO_MECHANISM else f"{mechanism}={epsilon:g}"
            words = [dataset, protocol, model, privacy, f"seed={seed}"]
            rows = self._perturb(split, [dataset, protocol, privacy], mechanism, epsilon, seed)
            trained = self._train(split, rows, words, dataset, model, epsilon, seed)
            lists = self._recommend(split, rows, trained, words, model)
            baseline = baselines.setdefault((model, seed), lists)
            measured = self._evaluate(split, lists, baseline, words)
            self.runs.append(
                {"dataset": dataset, "protocol": protocol, "model": model, "mechanism": mechanism}
                | {"epsilon": epsilon, "seed": seed, "fold": 0}
                | {
                    "steps": {
                        job.rule: job.folder for job in (split, rows, trained, lists, measured)
                    }
                }
            )

    def _preprocess(self, dataset: str, protocol: str) -> Job:
        file = data_file(self.config, dataset)
        if isinstance(file.origin, Download):
            path, checksum = DOWNLOADS / file.origin.filename, file.origin.checksum
            fetch = {"url": file.origin.url, "checksum": checksum, "target": str(path)}
            self._add(replace(make_job("download", [dataset], fetch), outputs=[str(path)]))
        else:
            path, checksum = file.origin, remembered_checksum(file.origin)
        settings = {
            "expected_checksum": checksum,
            "layout": file.layout,
            "filters": self.config.source(dataset).model_dump(exclude={"path", "columns"}),
            "protocol": PROTOCOLS[protocol],
            "protocol_settings": getattr(self.config, protocol).model_dump(),
            "split_seed": self.config.split_seed,
        }
        return self._add(
            make_job(
                "preprocess",
                [dataset, protocol],
                settings,
                files=[path],
                units=[PROTOCOLS[protocol]],
                options={"path": str(path)},
            )
        )

    def _perturb(
        self, split: Job, words: list[str], mechanism: str, epsilon: float, seed: int
    ) -> Job:
        if mechanism == NO_MECHANISM:
            return self._add(make_job("perturb", words, {"split": split.folder}, needs=[split]))
        unit = MECHANISMS[mechanism]
        settings = {"split": split.folder, "mechanism": unit, "epsilon": epsilon, "seed": seed}
        words = [*words, f"seed={seed}"]
        return self._add(make_job("perturb", words, settings, needs=[split], units=[unit]))

    def _train(
        self,
        split: Job,
        rows: Job,
        words: list[str],
        dataset: str,
        model: str,
        epsilon: float,
        seed: int,
    ) -> Job:
        schedule = self.config.training.model_dump()
        options = {"checkpoint_seconds": schedule.pop("checkpoint_seconds")}
        settings = {
            "split": split.folder,
            "training_data": rows.folder,
            "learner": MODELS[model].learner,
            "hyperparameters": self.hyperparameters[dataset][model] | MODELS[model].arguments,
            "seed": seed,
            "epsilon": epsilon,
            "device": self.config.device,
            **schedule,
        }
        units = [MODELS[model].learner]
        return self._add(
            make_job("train", words, settings, needs=[split, rows], units=units, options=options)
        )

    def _recommend(self, split: Job, rows: Job, trained: Job, words: list[str], model: str) -> Job:
        settings = {
            "split": split.folder,
            "training_data": rows.folder,
            "model": trained.folder,
            "scorer": MODELS[model].scorer,
            "depth": max(MIN_LIST_DEPTH, self.config.k),
        }
        needs, units = [split, rows, trained], [MODELS[model].scorer]
        return self._add(make_job("recommend", words, settings, needs=needs, units=units))

    def _evaluate(self, split: Job, lists: Job, baseline: Job, words: list[str]) -> Job:
        needs = {"split": split, "lists": lists} | (
            {} if baseline is lists else {"baseline": baseline}
        )
        settings = {"k": self.config.k} | {role: job.folder for role, job in needs.items()}
        return self._add(make_job("evaluate", words, settings, needs=needs.values()))

    def add_results(self) -> None:
        """The files that people read have no digest in their names, so a stamp carries it."""
        config, folder = self.config, RESULTS / self.config.study
        resolved = config.model_dump(mode="json") | {
            "hyperparameters": self.hyperparameters,
            "sources": {
                name: config.source(name).model_dump(mode="json") for name in config.datasets
            },
        }
        steps = {job.folder: job for job in self.jobs if job.rule != "download"}
        settings = {"config": resolved, "splits": self.splits, "runs": self.runs}
        job = make_job("aggregate", [config.study], settings, needs=steps.values())
        stamp = f"{STAMP}-{job.digest}"
        names = [f"{table}.{suffix}" for table in STUDY_TABLES for suffix in ("parquet", "csv")]
        names += ["per_user.parquet", "provenance.json", stamp]
        gathered = self._add(replace(job, outputs=[str(folder / name) for name in names]))

        published_as = {model: MODELS[model].same_as or model for model in config.models}
        settings = {"results": str(folder), "config": resolved, "published_as": published_as}
        job = make_job("exhibit", [config.study], settings, needs=[gathered])
        names = ["tables", "figures", f"{stamp}-{job.digest}"]
        self._add(replace(job, outputs=[str(folder / name) for name in names]))
