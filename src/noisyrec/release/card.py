"""The privacy card: what a release promises and what it does not, as JSON and as one page."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from noisyrec.privacy.budgets import renyi
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spelled_share
from noisyrec.privacy.guarantees.risk import FALSE_ALARMS
from noisyrec.release import ledger
from noisyrec.release.source import ReleaseData
from noisyrec.release.training import TrainedRelease
from noisyrec.serving.folder import FORMAT_VERSION

_NOT_PROTECTED = [
    "The interactions themselves, which whoever holds or steals the source file can read.",
    "A user's own list. It is made from their true history, so only they may see it.",
    "What holds for people in general, such as which items are popular or go together.",
    "Other uses of the same data, among them a study's own models and reports.",
    "A person with several accounts, for whom the accounts' losses add up.",
]
_BY_STUDY = (
    "The model and ε were chosen by looking at a study of the same users. That choice, and that of "
    "the config's filters, lies outside the guarantee."
)
_BY_HAND = (
    "The model, ε and the config's filters were given by whoever made this release. If they "
    "looked at the same users' data to choose them, that lies outside the guarantee."
)


def card_of(
    entries: Sequence[ledger.Entry],
    limit: float,
    source: ReleaseData,
    trained: TrainedRelease,
    by_study: bool,
) -> dict[str, Any]:
    """The last of the `entries` is this release. It holds nothing that was not noised or public."""
    own = entries[-1]
    tpr, total_tpr = _max_tpr([own]), _max_tpr(entries)
    total = max(ledger.total_epsilon(entries, own.delta), own.epsilon)
    is_listed = source.catalogue is not None
    return {
        "format_version": FORMAT_VERSION,
        "dataset": own.dataset,
        "model": own.model,
        "date": own.date,
        "software": {name: version(name) for name in ("noisyrec", "opendp")},
        "unit": "user",
        "epsilon": own.epsilon,
        "delta": own.delta,
        "rho": own.rho,
        "catalogue_delta": own.catalogue_delta,
        "max_tpr_at_1pct": tpr,
        "risk": _risk(own, tpr),
        "trust": "central",
        "who_is_trusted": (
            "Whoever ran this release held everyone's true interactions, and added the noise. A "
            "release from a file is central by nature, whichever mechanism a study compared."
        ),
        "variant": (
            "Zero-concentrated differential privacy (zCDP) with the given ρ, told as (ε, δ). It "
            "compares the data with one user's interactions and the same data without any of them."
        ),
        "mechanisms": _mechanisms(own),
        "releases": len(entries),
        "total_epsilon": total,
        "total_epsilon_limit": limit,
        "composition": (
            f"This is release {len(entries)} of the dataset in its ledger. Their risks add up, to "
            f"ε = {spelled_epsilon(total)} together, of a limit of {limit:g}. From all of them, "
            f"that attacker finds at most {spelled_share(total_tpr)}."
        ),
        "items": len(trained.item_ids),
        "catalogue": "the items file" if is_listed else "chosen privately",
        "public_features": list(source.catalogue.table.columns) if source.catalogue else [],
        "noised_users": trained.users,
        "filters": {
            name: value for name, value in asdict(source.filters).items() if name != "merge_last"
        },
        "tuning": _BY_STUDY if by_study else _BY_HAND,
        "not_protected": _NOT_PROTECTED
        + (["The catalogue and its features, which were declared public."] if is_listed else []),
        "floating_point": (
            "Each user's part of a sum is rounded toward zero to an integer. The noise is OpenDP's "
            "exact discrete Gaussian from a secure source, so no seed exists."
        ),
    }


def _max_tpr(entries: Sequence[ledger.Entry]) -> float:
    if not (rho := sum(entry.rho for entry in entries)):
        return FALSE_ALARMS
    failures = sum(entry.catalogue_delta for entry in entries)
    return min(renyi.max_tpr_of(renyi.ORDERS, rho * renyi.ORDERS) + failures, 1)


def _risk(own: ledger.Entry, tpr: float) -> list[str]:
    if not own.rho:
        return [
            "This model was made from the public list of items alone.",
            "It is the same whoever is in the data, so it shows nothing about anyone.",
        ]
    return [
        "The model would have come out much the same without any one person's interactions, and "
        "ε bounds the difference: the smaller it is, the less the model can show about them.",
        "An attacker who has the model, knows everyone else's interactions, and wrongly accuses 1 "
        f"in 100 outsiders, finds at most {spelled_share(tpr)} of the people in the data, where "
        "guessing finds 1%.",
    ]


def _mechanisms(own: ledger.Entry) -> list[str]:
    if not own.rho:
        return ["None is needed."]
    used = [
        "Discrete Gaussian noise on the number of users.",
        f"The same on each sum that {own.model} learns from, in which a user's part is bounded.",
    ]
    if own.catalogue_delta:
        used.append("An item is in the catalogue only if its noised count passes a threshold.")
    return used


def write_card(folder: Path, card: dict[str, Any]) -> None:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "card_data"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("card.html").render(card=card, spelled=spelled_epsilon)
    (folder / "card.html").write_text(page, encoding="utf-8")
    (folder / "card.json").write_text(
        json.dumps(card, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
    )
