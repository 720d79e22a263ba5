"""Expanding a config into jobs: dataset x protocol x model x mechanism x epsilon x seed."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from noisyrec.analysis.decision.searches import Search, read_searches
from noisyrec.analysis.results.notice import Notice
from noisyrec.config import resolve
from noisyrec.config.lookup import is_own, model_named
from noisyrec.config.mechanisms import all_models, privacy_settings
from noisyrec.config.schema import Config
from noisyrec.errors import UserError, naming
from noisyrec.models.building import reads_items
from noisyrec.models.contract import releasable
from noisyrec.pipeline.plan.attack_jobs import attacks_on
from noisyrec.pipeline.plan.capacity import require_room
from noisyrec.pipeline.plan.job import REPORT_FILES, STAMP, Job
from noisyrec.pipeline.plan.model_jobs import ModelJobs
from noisyrec.pipeline.plan.plan import Plan, Planner
from noisyrec.pipeline.plan.split_jobs import PrivacyJobs, SplitJobs
from noisyrec.pipeline.plan.suitability import idle_settings, suitable
from noisyrec.pipeline.specs.results import (
    Aggregate,
    AttackRecord,
    AuditRecord,
    ModelRecord,
    PrivacyRecord,
    Report,
    RunRecord,
    SplitRecord,
)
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


@dataclass
class _Records:
    splits: list[SplitRecord] = field(default_factory=list)
    models: list[ModelRecord] = field(default_factory=list)
    audits: list[AuditRecord] = field(default_factory=list)
    privacy: list[PrivacyRecord] = field(default_factory=list)
    attacks: list[AttackRecord] = field(default_factory=list)
    runs: list[RunRecord] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)


def plan_study(config: Config) -> Plan:
    """Return every job of the study that a config describes."""
    planner, records = Planner(config.study), _Records()
    for dataset, protocol in product(config.datasets, config.protocols):
        _add_split(SplitJobs(planner, config, dataset, protocol), records)
    if not records.runs:
        raise UserError(f"no model can run. {' '.join(planner.plan.notices)}")
    for notice in idle_settings(config):
        planner.plan.notice(Notice(notice))
    if len(config.seeds) == 2 and records.privacy:
        text = "Two seeds give intervals about 2.5 times as wide as three. Add a third to `seeds`."
        planner.plan.notice(Notice(text))
    for job in planner.plan.jobs():
        with naming(job.label):
            require_room(job)
    _add_results(planner, config, records)
    return planner.plan


def _add_split(data: SplitJobs, records: _Records) -> None:
    config, wanted = data.config, privacy_settings(data.config)
    if not (settings := suitable(data, wanted)):
        return
    # A decision compares all models on validation rows.
    models = [model_named(name).abilities for name in settings]
    with_dp = any(privacies[1:] for privacies in settings.values())
    decides = with_dp or not all(model.reads_other_users for model in models)
    # The models' splits differ at most in their validation rows, so any of them describes the data.
    validates = decides or all(model.validates for model in models)
    splits = [data.split(fold, validates) for fold in data.folds]
    rows = PrivacyJobs(data, data.attributes(splits[0]))
    trained = [model_named(name).private or model_named(name) for name in settings]
    features = (
        data.features
        if any(map(reads_items, [*models, *(one.abilities for one in trained)]))
        else None
    )
    records.splits.append(
        SplitRecord(
            dataset=data.dataset,
            protocol=data.protocol,
            folds=[job.folder for job in splits],
            attributes=rows.attributes.folder if rows.attributes else None,
            features=features.folder if features else None,
        )
    )
    for name, configured in settings.items():
        privacies, steps = _with_searched(data, name, configured, records.searches)
        jobs = ModelJobs(rows, name, decides)
        records.runs += jobs.runs(privacies)
        records.models.append(jobs.record())
        records.attacks += attacks_on(
            jobs, [one for one in privacies if not (one.is_forecast or one in steps)]
        )
        records.privacy += [
            _privacy(jobs, privacy, splits[0], privacy in steps) for privacy in privacies[1:]
        ]
        if jobs.reads_own_rows_only:
            records.privacy.append(_privacy(jobs, Privacy(), splits[0]))
        elif not jobs.model.reads_other_users:
            data.notice(f"{name} has no guarantee: tuning or stopping it reads other users' rows.")
    for privacy in wanted:
        if not privacy.perturbs_rows or not any(privacy in own for own in settings.values()):
            continue
        expected = rows.traits(privacy).fake_share(privacy.epsilon)
        if notice := mask_notice(config.mask, privacy.label, expected):
            data.notice(notice, privacy.label)
        if config.audit.trials:
            records.audits.append(
                AuditRecord(
                    dataset=data.dataset,
                    protocol=data.protocol,
                    mechanism=privacy.label,
                    epsilon=privacy.epsilon,
                    folder=rows.audit(splits[0], privacy).folder,
                )
            )


def _with_searched(
    data: SplitJobs, model: str, configured: list[Privacy], used: list[Search]
) -> tuple[list[Privacy], set[Privacy]]:
    """Return a model's settings with those that a search has added, and which are mere steps."""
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


def _privacy(
    jobs: ModelJobs, privacy: Privacy, split: Job, search_step: bool = False
) -> PrivacyRecord:
    is_local, check = privacy.perturbs_rows, None
    if jobs.config.audit.trials:
        check = jobs.rows.audit(split, privacy) if is_local else jobs.replay(privacy)
    if is_local:
        proven = jobs.rows.traits(privacy).proven and not is_own(privacy.mechanism)
    else:
        proven = not is_own(jobs.name)
    return PrivacyRecord(
        cell=jobs.cell(privacy),
        trust=(privacy.guarantee or OwnRows).trust,
        unit=privacy.unit or "user",
        proven=proven,
        check=check.folder if check else None,
        search_step=search_step,
        releasable_model=releasable((jobs.entry.private or jobs.entry).abilities),
    )


def _add_results(planner: Planner, config: Config, records: _Records) -> None:
    plan = planner.plan
    steps = [job for job in plan.jobs() if job.rule != "download"]
    aggregate = Aggregate(
        config=_resolved(config),
        notices=plan.notice_records,
        steps=sorted(job.folder for job in steps),
        **vars(records),
    )
    gathered = planner.add(
        aggregate,
        [config.study],
        needs=steps,
        outputs=[str(plan.folder / name) for name in [*STUDY_FILES, STAMP]],
    )
    twins = {name: model_named(name).abilities.same_as or name for name in all_models(config)}
    planner.add(
        Report(results=str(plan.folder), aggregate=gathered.folder, published_as=twins),
        [config.study],
        needs=[gathered],
        outputs=[str(plan.folder / name) for name in REPORT_FILES],
    )


def _resolved(config: Config) -> dict[str, Any]:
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
