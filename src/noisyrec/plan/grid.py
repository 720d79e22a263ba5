"""Expanding a config into jobs: dataset x protocol x model x mechanism x epsilon x seed."""

from dataclasses import replace
from itertools import product, starmap
from typing import Any

from noisyrec.config import resolve
from noisyrec.config.own_code import mechanism_named, model_named
from noisyrec.config.schema import Config
from noisyrec.errors import UserError, naming
from noisyrec.plan.capacity import require_room
from noisyrec.plan.data_jobs import DataJobs, Privacy
from noisyrec.plan.fit import Fit
from noisyrec.plan.job import STAMP, make_job
from noisyrec.plan.model_jobs import ModelJobs
from noisyrec.plan.plan import Plan

STUDY_TABLES = (
    "summary per_seed significance datasets demographics runs learning_curves hyperparameters "
    "tuning audit providers"
).split()
# What the aggregate step is told of a study: `splits`, `models`, `audits` and `runs`.
Contents = dict[str, list[dict[str, Any]]]


def plan_study(config: Config) -> Plan:
    plan = Plan(config.study)
    contents: Contents = {name: [] for name in ("splits", "models", "audits", "runs")}
    for dataset, protocol in product(config.datasets, config.protocols):
        _add_split(DataJobs(plan, config, dataset, protocol), contents)
    if not contents["runs"]:
        raise UserError(f"no model can run. {' '.join(plan.notices)}")
    for job in plan.jobs():
        with naming(job.label):
            require_room(job)
    _add_results(plan, config, contents)
    return plan


def _add_split(data: DataJobs, contents: Contents) -> None:
    config, keys = data.config, {"dataset": data.dataset, "protocol": data.protocol}
    wanted = [Privacy(), *starmap(Privacy, product(config.mechanisms, config.epsilons))]
    fit = Fit(data)
    fitting = {name: found for name in config.models if (found := fit.privacies(name, wanted))}
    if not fitting:
        return
    # The models' splits differ at most in their validation rows, so any of them describes the data.
    validates = all(model_named(name).validates for name in fitting)
    splits = [data.split(fold, validates) for fold in data.folds]
    attributes = data.attributes(splits[0])
    described = {"attributes": attributes and attributes.folder}
    contents["splits"].append(keys | described | {"folds": [job.folder for job in splits]})
    for name, privacies in fitting.items():
        jobs = ModelJobs(data, name)
        contents["runs"] += [run | described for run in jobs.runs(privacies)]
        chosen = {"hyperparameters": jobs.hyperparameters, "tune": jobs.tune and jobs.tune.folder}
        contents["models"].append(keys | {"model": name} | chosen)
    for privacy in wanted[1:]:
        if not any(privacy in found for found in fitting.values()):
            continue
        if config.mask == "perturbed" and mechanism_named(privacy.mechanism).dense:
            data.plan.notice(
                f"Recall under {privacy.mechanism} is overstated: `mask: perturbed` hides the "
                "many fake rows except those that are test items. Set `mask: original`."
            )
        if config.audit.trials:
            folder = data.audit(splits[0], privacy).folder
            contents["audits"].append(keys | vars(privacy) | {"folder": folder})


def _add_results(plan: Plan, config: Config, contents: Contents) -> None:
    """The files that people read have no digest in their names, so a stamp carries it."""
    steps = [job for job in plan.jobs() if job.rule != "download"]
    settings = {"config": _resolved(config), "notices": plan.notices, **contents}
    settings["steps"] = sorted(job.folder for job in steps)
    job = make_job("aggregate", [config.study], settings, needs=steps)
    stamp = f"{STAMP}-{job.digest}"
    names = [f"{table}.{suffix}" for table in STUDY_TABLES for suffix in ("parquet", "csv")]
    names += ["per_user.parquet", "provenance.json", stamp]
    gathered = plan.add(replace(job, outputs=[str(plan.folder / name) for name in names]))

    published_as = {model: model_named(model).same_as or model for model in config.models}
    settings = {"results": str(plan.folder), "published_as": published_as}
    job = make_job("exhibit", [config.study], settings, needs=[gathered])
    names = ["tables", "figures", "report.html", f"{stamp}-{job.digest}"]
    plan.add(replace(job, outputs=[str(plan.folder / name) for name in names]))


def _resolved(config: Config) -> dict[str, Any]:
    def of_dataset(name: str) -> dict[str, Any]:
        by_protocol = {
            protocol: resolve.filters(config, name, protocol)
            | resolve.protocol_settings(config, name, protocol)
            for protocol in config.protocols
        }
        given = config.source(name).model_dump(mode="json", exclude_defaults=True)
        return given | {"protocols": by_protocol}

    return config.model_dump(mode="json") | {
        "hyperparameters": {
            name: {model: resolve.untuned(config, name, model) for model in config.models}
            for name in config.datasets
        },
        "sources": {name: of_dataset(name) for name in config.datasets},
    }
