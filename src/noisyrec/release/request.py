"""Which setting a release trains: the one that is asked for, or that of the study's decision."""

import math
from dataclasses import dataclass, field

from noisyrec.analysis.decision.rule import SHIP, Option
from noisyrec.analysis.results.results import load
from noisyrec.analysis.results.study import Study
from noisyrec.config.lookup import model_named
from noisyrec.config.schema import Config
from noisyrec.errors import UserError, unknown
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.plan.grid import plan_study

RELEASABLE = ("Hybrid", "Content", "EASE", "iALS")
_BY_HAND = "To choose a setting yourself, give --model and --epsilon."


@dataclass(frozen=True)
class Request:
    dataset: str
    # Whose filters apply.
    protocol: str
    model: str
    # None leaves it to `--releases`.
    epsilon: float | None
    # The decision's, if the setting is its.
    option: Option | None = None
    notes: list[str] = field(default_factory=list)


def requested(
    config: Config,
    dataset: str | None,
    protocol: str | None,
    model: str | None,
    epsilon: float | None,
) -> Request:
    if not dataset and len(config.datasets) > 1:
        raise UserError(
            f"the config has several datasets. Name one, as in --dataset {config.datasets[0]}."
        )
    for kind, name, valid in (
        ("dataset", dataset, config.datasets),
        ("protocol", protocol, config.protocols),
    ):
        if name and name not in valid:
            raise UserError(f"--{kind}: {unknown(kind, name, valid)}")
    dataset, protocol = dataset or config.datasets[0], protocol or config.protocols[0]
    if model:
        return _by_hand(config, Request(dataset, protocol, model, epsilon))
    if epsilon is not None:
        raise UserError("--epsilon needs --model too, such as --model Hybrid.")
    return _of_decision(config, dataset, protocol)


def _by_hand(config: Config, request: Request) -> Request:
    _require_releasable(request.model)
    epsilon, most = request.epsilon, config.report.max_epsilon
    if not model_named(request.model).abilities.reads_other_users:
        return Request(request.dataset, request.protocol, request.model, 0.0)
    if epsilon is not None and not 1e-3 <= epsilon < math.inf:
        raise UserError(f"--epsilon should be a finite number from 0.001 up, not {epsilon:g}.")
    if epsilon and epsilon > most:
        raise UserError(
            f"--epsilon {epsilon:g} is above `report.max_epsilon`, which is {most:g}. Lower it."
        )
    return request


def _require_releasable(model: str) -> None:
    if model == "MultVAE":
        raise UserError(
            "MultVAE cannot be released: the accountant of its sampled steps holds for continuous "
            "noise, and a release draws integers. Give --model Hybrid, with an --epsilon."
        )
    if model not in RELEASABLE:
        raise UserError(f"{model} cannot be released. --model takes {', '.join(RELEASABLE)}.")


def _of_decision(config: Config, dataset: str, protocol: str) -> Request:
    plan = plan_study(config)
    [tables] = plan.jobs("aggregate")
    if not (plan.folder / "provenance.json").exists():
        raise UserError(
            f"the study {plan.study} has not run. Start with `noisyrec run`. {_BY_HAND}"
        )
    if tables.folder in Freshness(plan.jobs()).pending():
        raise UserError(
            f"the config, the data or the code has changed since the study {plan.study} ran, so "
            f"its decision may no longer hold. Run it again. {_BY_HAND}"
        )
    decisions = load(plan.folder).decision.set_index(["dataset", "protocol"], drop=False)
    if (dataset, protocol) not in decisions.index or (row := decisions.loc[dataset, protocol])[
        "verdict"
    ] != SHIP:
        raise UserError(
            f"the study's verdict on {dataset} is to ship none of its settings: see "
            f"{plan.folder / 'decision.txt'}. {_BY_HAND}"
        )
    option = Option.from_row({**row, "objection": None})
    setting = option.setting
    guarantee = Study(plan.folder).guarantee(setting)
    if guarantee.unit != "user":
        raise UserError(
            f"the decision is {setting}, which protects one interaction, and a release protects a "
            f"whole user. {_BY_HAND}"
        )
    if setting != setting.plain:
        raise UserError(f"the decision is {setting}, and a release does not re-rank. {_BY_HAND}")
    _require_releasable(setting.model)
    notes = []
    if (decisions.loc[dataset, "verdict"] != SHIP).any():
        notes.append(
            f"This is the decision under {protocol}. Under another protocol, the verdict is none."
        )
    return Request(dataset, protocol, setting.model, option.user_epsilon, option, notes)
