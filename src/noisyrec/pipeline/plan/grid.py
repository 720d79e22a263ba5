"""Expand a config into jobs: dataset x protocol x model x mechanism x epsilon x seed."""

from dataclasses import replace
from itertools import product
from typing import Any

from noisyrec.analysis.decision.searches import Search, read_searches
from noisyrec.analysis.results.keys import Notice
from noisyrec.config import resolve
from noisyrec.config.lookup import is_own, model_named
from noisyrec.config.mechanisms import all_models, privacy_settings
from noisyrec.config.schema import Config
from noisyrec.errors import UserError, naming
from noisyrec.models.building import reads_items
from noisyrec.models.contract import releasable
from noisyrec.pipeline.plan.attack_jobs import attacks_on
from noisyrec.pipeline.plan.job import REPORT_FILES, STAMP
from noisyrec.pipeline.plan.model_jobs import ModelJobs
from noisyrec.pipeline.plan.plan import Plan, Planner
from noisyrec.pipeline.plan.resources import require_room
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.pipeline.plan.suitability import suitable, unused_settings
from noisyrec.pipeline.specs.base import Folder
from noisyrec.pipeline.specs.results import Aggregate, PrivacyRecord, Report, SplitRecord
from noisyrec.privacy.guarantees.kinds import OwnRows
from noisyrec.privacy.guarantees.setting import Privacy
from noisyrec.privacy.mechanisms.masking import mask_notice

STUDY_TABLES = (
    "summary per_seed significance contrasts datasets demographics runs learning_curves "
    "hyperparameters tuning audit privacy attacks providers notices options "
    "decision forecast search"
).split()
STUDY_FILES = [
    *(f"{table}.{suffix}" for table in STUDY_TABLES for suffix in ("parquet", "csv")),
    "per_user.parquet",
    "provenance.json",
]


def plan_study(config: Config) -> Plan:
    """Return every job of the study that a config describes."""
    planner = Planner(config.study)
    plan = planner.plan
    records = Aggregate(config=_resolved(config), notices=plan.notice_records)
    for dataset, protocol in product(config.datasets, config.protocols):
        _add_split(SplitJobs(planner, config, dataset, protocol), records)
    if not records.runs:
        raise UserError(f"no model can run. {' '.join(plan.notices)}")
    for notice in unused_settings(config):
        plan.notice(Notice(notice))
    if len(config.seeds) == 2 and records.privacy:
        text = "Two seeds give intervals about 2.5 times as wide as three. Add a third to `seeds`."
        plan.notice(Notice(text))
    for job in plan.jobs():
        with naming(job.label):
            require_room(job)
    records.steps.extend(sorted(job.folder for job in plan.jobs() if job.rule != "download"))
    tables = [str(plan.folder / name) for name in [*STUDY_FILES, STAMP]]
    gathered = planner.add(records, [config.study], outputs=tables)
    twins = {name: model_named(name).abilities.same_as or name for name in all_models(config)}
    report = Report(results=str(plan.folder), aggregate=gathered, published_as=twins)
    planner.add(report, [config.study], outputs=[str(plan.folder / name) for name in REPORT_FILES])
    return plan


def _add_split(data: SplitJobs, records: Aggregate) -> None:
    config, wanted = data.config, privacy_settings(data.config)
    if not (settings := suitable(data, wanted)):
        return
    entries = [model_named(name) for name in settings]
    models = [entry.abilities for entry in entries]
    # A decision compares all models on validation rows.
    with_dp = any(privacies[1:] for privacies in settings.values())
    decides = with_dp or not all(model.reads_other_users for model in models)
    # The models' splits differ at most in their validation rows, so any of them describes the data.
    validates = decides or all(model.validates for model in models)
    splits = [data.split(fold, validates) for fold in data.folds]
    data.add_attributes(splits[0])
    private = [entry.private.abilities for entry in entries if entry.private]
    records.splits.append(
        SplitRecord(
            dataset=data.dataset,
            protocol=data.protocol,
            folds=splits,
            attributes=data.attributes,
            features=data.features if any(map(reads_items, models + private)) else None,
        )
    )
    for name, configured in settings.items():
        _add_model(ModelJobs(data, name, decides), configured, splits[0], records)
    for privacy in wanted:
        if not privacy.perturbs_rows or not any(privacy in own for own in settings.values()):
            continue
        expected = data.traits(privacy).fake_share(privacy.epsilon)
        if notice := mask_notice(config.mask, privacy.label, expected):
            data.notice(notice, privacy.label)
        if config.audit.trials:
            keys = data.dataset, data.protocol, privacy.label, privacy.epsilon
            records.audits.append((keys, data.audit(splits[0], privacy)))


def _add_model(
    jobs: ModelJobs, configured: list[Privacy], split: Folder, records: Aggregate
) -> None:
    privacies, steps = _with_searched(jobs.data, jobs.name, configured, records.searches)
    records.runs.extend(jobs.runs(privacies))
    records.models.append(jobs.record())
    attacked = [one for one in privacies if not (one.is_forecast or one in steps)]
    records.attacks.extend(attacks_on(jobs, attacked))
    records.privacy.extend(_privacy(jobs, one, split, one in steps) for one in privacies[1:])
    if jobs.reads_own_rows_only:
        records.privacy.append(_privacy(jobs, Privacy(), split, search_step=False))
    elif not jobs.model.reads_other_users:
        jobs.data.notice(
            f"{jobs.name} has no guarantee: tuning or stopping it reads other users' rows."
        )


def _with_searched(
    data: SplitJobs, model: str, configured: list[Privacy], used: list[Search]
) -> tuple[list[Privacy], set[Privacy]]:
    """Return a model's settings with a search's epsilons added, and those that it only tried.

    Each search that applies is appended to `used`.
    """
    series = {privacy.label: privacy for privacy in configured}
    added: dict[Privacy, bool] = {}
    for search in read_searches(data.planner.plan.folder):
        if search.series[:3] == (data.dataset, data.protocol, model) and search.mechanism in series:
            used.append(search)
            for epsilon in search.epsilons:
                added[replace(series[search.mechanism], epsilon=epsilon)] = epsilon == search.found
    order = list(series)
    privacies = sorted(
        {*configured, *added}, key=lambda one: (order.index(one.label), -one.epsilon)
    )
    return privacies, {one for one, found in added.items() if not (found or one in configured)}


def _privacy(jobs: ModelJobs, privacy: Privacy, split: Folder, search_step: bool) -> PrivacyRecord:
    is_local, check = privacy.perturbs_rows, None
    if jobs.config.audit.trials:
        check = jobs.data.audit(split, privacy) if is_local else jobs.replay(privacy)
    if is_local:
        proven = jobs.data.traits(privacy).proven and not is_own(privacy.mechanism)
    else:
        proven = not is_own(jobs.name)
    return PrivacyRecord(
        cell=jobs.cell(privacy),
        trust=(privacy.guarantee or OwnRows).trust,
        unit=privacy.unit or "user",
        proven=proven,
        check=check,
        search_step=search_step,
        releasable_model=releasable((jobs.entry.private or jobs.entry).abilities),
    )


def _resolved(config: Config) -> dict[str, Any]:
    """Return the config as the results store it, with all that it leaves to defaults."""

    def of_dataset(name: str) -> dict[str, Any]:
        by_protocol = {
            protocol: resolve.filters(config, name, protocol)
            | resolve.protocol_settings(config, name, protocol)
            for protocol in config.protocols
        }
        given = config.source(name).model_dump(mode="json", exclude_defaults=True)
        return given | {"protocols": by_protocol}

    return config.model_dump(mode="json", exclude={"release": {"ledger", "public_catalogue"}}) | {
        "k": config.k,
        "hyperparameters": {
            name: {model: resolve.untuned(config, name, model) for model in all_models(config)}
            for name in config.datasets
        },
        "sources": {name: of_dataset(name) for name in config.datasets},
    }
