"""The privacy card: what a release promises and what it does not, as JSON and as one page."""

import math
from collections.abc import Sequence
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from noisyrec.config.lookup import is_own
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon, spotted
from noisyrec.privacy.guarantees.kinds import Central, OwnRows
from noisyrec.release.ledger import Entry, risk_of
from noisyrec.release.source import ReleaseData
from noisyrec.release.training import TrainedRelease
from noisyrec.serving.folder import FORMAT_VERSION

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "card_data"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_NOT_PROTECTED = [
    "The histories themselves, which whoever holds or steals the source file can read.",
    "A person's own recommendations. They are made from their true history, so only they may "
    "see them.",
    "What holds for people in general, such as which items are popular or go together.",
    "Other uses of the same data, such as a study's reports, or a release in another ledger.",
]
_CHOICES = (
    "the model, ε, δ, how the files are read, and which interactions count. The guarantee does not "
    "cover what those choices show, nor the fact that the data passed the checks before a release."
)
_OTHERS_CODE = (
    "The model's code, {model}, is not part of noisyrec. noisyrec added the noise and counted it, "
    "but the guarantee holds only if that code limits each person's influence as it says, and uses "
    "the data in no other way. It passed an automatic test of that, which is not a proof."
)


def card_of(
    entries: Sequence[Entry],
    limit: float,
    data: ReleaseData,
    trained: TrainedRelease | None,
    by_study: bool,
) -> dict[str, Any]:
    """Describe the last of the `entries`, with nothing in it that is not noised or public.

    Without `trained` it is a draft, which lacks what only the noise can tell.
    """
    own, total = entries[-1], risk_of(entries)
    max_tpr = risk_of([own]).max_tpr_at_1pct
    n_items = len(data.items) if data.items is not None and data.is_public else None
    chooser = "A study of the same users was used to choose" if by_study else "Its maker chose"
    return {
        "format_version": FORMAT_VERSION,
        "draft": trained is None,
        "dataset": own.dataset,
        "model": own.model,
        "date": own.date,
        "as_of": data.as_of and data.as_of.isoformat(),
        "software": {name: version(name) for name in ("noisyrec", "opendp")},
        "unit": "user",
        "epsilon": own.epsilon,
        "delta": own.delta,
        "rho": own.rho,
        "catalogue_delta": own.catalogue_delta,
        "max_tpr_at_1pct": max_tpr,
        "risk": (Central if own.rho else OwnRows).leaks_at(max_tpr),
        "conditions": _conditions(own, data),
        "trust": "central",
        "who_is_trusted": (
            "Whoever made this release held everyone's true history"
            + (", and added the noise." if own.rho else ", though the model uses none of it.")
        ),
        "releases": len(entries),
        "total_epsilon": total.user_epsilon if math.isfinite(total.user_epsilon) else None,
        "total_epsilon_limit": limit,
        "composition": _composition(entries, limit),
        "items": len(trained.public.table) if trained else n_items,
        "catalogue": "the items file" if data.is_public else "chosen privately",
        "public_features": list(data.feature_kinds),
        "noised_users": trained and trained.users,
        "filters": data.filters,
        "tuning": f"{chooser} {_CHOICES}",
        "not_protected": _NOT_PROTECTED,
    } | _for_engineers(own)


def _conditions(own: Entry, data: ReleaseData) -> list[str]:
    """Return what the guarantee rests on, and noisyrec cannot check."""
    found = []
    if data.is_public:
        what = "list of items and their features are" if data.feature_kinds else "list of items is"
        found.append(
            f"The {what} published without noise. Whoever made this release took that list as "
            "public: it has to be the same whoever is in the data."
        )
    elif data.feature_kinds:
        found.append(
            "The features of the items that it names are published without noise. They have to "
            "describe the item, and be the same whoever is in the data."
        )
    if own.rho and is_own(own.model):
        found.append(_OTHERS_CODE.format(model=own.model))
    return found


def _composition(entries: Sequence[Entry], limit: float) -> str:
    total = risk_of(entries)
    text = (
        "Each further release about the same people adds to their risk. This is release "
        f"{len(entries)} in the ledger, which is its maker's record of them. So far they add up to "
        f"ε = {spelled_epsilon(total.user_epsilon)}, and the maker has set a limit of {limit:g}."
    )
    if not any(entry.rho for entry in entries[:-1]):
        return text
    return (
        f"{text} An attacker who has all those models {spotted(total.max_tpr_at_1pct)} of the "
        "people in the data, while wrongly naming 1 in 100 others."
    )


def _for_engineers(own: Entry) -> dict[str, Any]:
    if not own.rho:
        return {"variant": "", "mechanisms": [], "floating_point": ""}
    mechanisms = [
        f"Noise is added to the number of users, and to each sum that {own.model} learns from, in "
        "which a user's part is bounded."
    ]
    if own.catalogue_delta:
        mechanisms.append(
            "An item is named only if its noised count passes a threshold. An item of one user "
            f"alone passes it with a chance of at most {own.catalogue_delta:g}. That chance comes "
            "on top of μ, and is included in δ and in the attacker's figure."
        )
    return {
        "variant": (
            f"This is Gaussian differential privacy with μ = {math.sqrt(2 * own.rho):.4g}, told as "
            "(ε, δ), between the data with one user's interactions and the same data without them."
        ),
        "mechanisms": mechanisms,
        "floating_point": (
            "The sums are integers, and the noise is OpenDP's exact discrete Gaussian from a "
            "secure source, so no seed exists."
        ),
    }


def page_of(card: dict[str, Any]) -> str:
    """Return the card as a page of HTML. It takes the card of any format."""
    factor = math.exp(card["epsilon"]) if card["epsilon"] < 25 else None
    return _TEMPLATES.get_template("card.html").render(
        card=card,
        epsilon=spelled_epsilon(card["epsilon"]),
        delta=f"{Decimal(repr(card['delta'])):f}",
        factor=spelled_epsilon(factor) if factor else f"e^{card['epsilon']:g}",
    )
