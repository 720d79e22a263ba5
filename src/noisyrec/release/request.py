"""Which setting a release trains: the one that is asked for, or that of the study's decision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from noisyrec.analysis.decision.rule import SHIP, Option
from noisyrec.analysis.results.results import load
from noisyrec.analysis.results.study import Study
from noisyrec.config.lookup import is_own, model_named
from noisyrec.config.names import MODELS
from noisyrec.config.release import USUAL_PLANNED, Allowance
from noisyrec.config.schema import Config
from noisyrec.errors import UserError, unknown
from noisyrec.models.contract import releasable
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.cache.status import as_last_run
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.release.obstacles import release_obstacles

_BY_HAND = "To choose a setting yourself, add --model Hybrid and an --epsilon."


@dataclass(frozen=True)
class Request:
    """The setting to release."""

    dataset: str
    # Its filters apply, and it says whether the model reads time.
    protocol: str
    model: str
    epsilon: float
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
    """Turn the command's flags into a setting, and refuse it if the config does not allow it."""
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
        _require_releasable(model)
        request = Request(dataset, protocol, model, _epsilon_for(config, model, epsilon))
    elif epsilon is not None:
        raise UserError("--epsilon needs --model too, such as --model Hybrid.")
    else:
        request = _of_decision(config, dataset, protocol)
    decided = request.epsilon if request.option else None
    if found := release_obstacles(config, dataset, protocol, request.model, decided):
        raise UserError("\n".join(found))
    return request


def _is_releasable(model: str) -> bool:
    entry = model_named(model)
    return releasable((entry.private or entry).abilities)


def _require_releasable(model: str) -> None:
    if (model in MODELS or is_own(model)) and _is_releasable(model):
        return
    if model == "MultVAE":
        raise UserError(
            "MultVAE cannot be released: the accountant of its sampled steps holds for continuous "
            "noise, and a release draws integers. Give --model Hybrid, with an --epsilon."
        )
    if is_own(model):
        raise UserError(
            f"{model} cannot be released. Its `private` class has to be a noisyrec.RankerModel "
            "with 'user' in `units` and with `rounds_parts = True`. See docs/release.md."
        )
    ours = [name for name in MODELS if "." not in name and _is_releasable(name)]
    raise UserError(f"{model} cannot be released. --model takes {', '.join(ours)}, or your own.")


def _epsilon_for(config: Config, model: str, asked: float | None) -> float:
    """Return the epsilon that is asked for, or else the planned share, if the plan allows it."""
    if not model_named(model).abilities.reads_other_users:
        return 0.0
    allowance, most = Allowance.of(config.model_dump()), config.report.max_epsilon
    if not (allowance.total_epsilon and most):
        key = "release.total_epsilon" if most else "report.max_epsilon"
        raise UserError(f"`{key}` is 0, which leaves nothing for {model}. Raise it.")
    if asked is None:
        if config.release.planned is None:
            raise UserError(
                f"{model} needs an --epsilon. Or write `planned: {USUAL_PLANNED}` under "
                "`release:`, and it gets an equal share of the total."
            )
        return min(allowance.each_epsilon, most)
    if not 1e-3 <= asked < math.inf:
        raise UserError(f"--epsilon should be a finite number from 0.001 up, not {asked:g}.")
    if asked > most:
        raise UserError(
            f"--epsilon {asked:g} is above `report.max_epsilon`, which is {most:g}. Lower it."
        )
    if allowance.planned > 1 and asked > allowance.each_epsilon:
        raise UserError(
            f"the {allowance.planned} planned releases, within a total of "
            f"{allowance.total_epsilon:g}, can have ε = {allowance.each_epsilon:g} each. Leave "
            "--epsilon out to get that, or lower `release.planned`."
        )
    return asked


def _of_decision(config: Config, dataset: str, protocol: str) -> Request:
    plan = plan_study(as_last_run(config))
    [tables] = plan.jobs("aggregate")
    if not (plan.folder / "provenance.json").exists():
        raise UserError(
            f"the study {plan.study} has not run. Start with `noisyrec run`. {_BY_HAND}"
        )
    if tables.folder in Freshness(plan.jobs()).pending():
        raise UserError(
            f"the config, the data or the code has changed since the study {plan.study} ran, so "
            "its decision may no longer hold. Run it again with `noisyrec run`, which keeps what "
            f"still holds. {_BY_HAND}"
        )
    decisions = load(plan.folder).decision.query("dataset == @dataset")
    row: Mapping[Any, Any] = next(
        iter(decisions[decisions["protocol"] == protocol].to_dict("records")), {}
    )
    if row.get("verdict") != SHIP:
        raise UserError(
            f"the study's verdict on {dataset} is to ship none of its settings: see "
            f"{plan.folder / 'decision.txt'}. {_nearest(row) or _BY_HAND}"
        )
    option = Option.from_row({**row, "objection": None})
    setting = option.setting
    if Study(plan.folder).guarantee(setting).unit != "user":
        raise UserError(
            f"the decision is {setting}, which protects one interaction, and a release protects a "
            f"whole user. {_BY_HAND}"
        )
    if setting != setting.plain:
        raise UserError(f"the decision is {setting}, and a release does not re-rank. {_BY_HAND}")
    _require_releasable(setting.model)
    notes = []
    if (decisions["verdict"] != SHIP).any():
        notes.append(f"This is the decision under {protocol}. Another protocol ships nothing.")
    epsilon = _epsilon_for(config, setting.model, option.user_epsilon)
    return Request(dataset, protocol, setting.model, epsilon, option, notes)


def _nearest(decision: Mapping[Any, Any]) -> str | None:
    """Give the flags that release the setting which came nearest to being shipped."""
    if pd.isna(decision.get("model")) or not _is_releasable(decision["model"]):
        return None
    epsilon = f" --epsilon {decision['user_epsilon']:g}" if decision["user_epsilon"] else ""
    return f"To release the nearest one all the same, add --model {decision['model']}{epsilon}."
