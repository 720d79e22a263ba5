"""What a release is to spend, by the config's plan, and whether the ledger has room for it."""

import math
from datetime import UTC, datetime
from pathlib import Path

from noisyrec.config.datasets import DATASETS
from noisyrec.config.lookup import model_named
from noisyrec.config.release import USUAL_PLANNED, Allowance
from noisyrec.config.release_obstacles import has_public_catalogue, release_obstacles
from noisyrec.config.schema import Config
from noisyrec.errors import UserError
from noisyrec.models.building import reads_ages
from noisyrec.pipeline.plan.job import RESULTS
from noisyrec.privacy.guarantees.risk import safe_delta
from noisyrec.release.ledger import Entry, Ledger, rho_for


def ledger_of(config: Config, first: bool) -> Ledger:
    if config.release.ledger.expanduser().resolve().is_relative_to(RESULTS.resolve()):
        raise UserError(f"release.ledger: {RESULTS}/ gets deleted. Keep the ledger elsewhere.")
    limit = Allowance.of(config.model_dump()).total_epsilon
    return Ledger(config.release.ledger.expanduser(), limit, first)


def epsilon_for(config: Config, model: str, asked: float | None) -> float:
    """Return the epsilon of a release whose model was named by hand, if the plan allows it."""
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


def entry_for(config: Config, dataset: str, model: str, epsilon: float, target: Path) -> Entry:
    """Return the charge for a release that starts now."""
    allowance = Allowance.of(config.model_dump())
    chooses_items = epsilon and not has_public_catalogue(config, dataset)
    catalogue_delta = allowance.catalogue_delta if chooses_items else 0.0
    return Entry(
        dataset=dataset,
        # Its microseconds tell this charge from that of another command.
        date=datetime.now(UTC).isoformat(),
        folder=str(target),
        model=model,
        epsilon=epsilon,
        delta=allowance.delta,
        rho=rho_for(epsilon, allowance.delta - catalogue_delta),
        catalogue_delta=catalogue_delta,
        finished=False,
    )


def require_fitting_delta(ledger: Ledger, new: Entry, users: int) -> None:
    """Refuse a delta that allows for publishing a user whole, or that is not the ledger's.

    A ledger's delta falls only once its users have outgrown it. All releases are then told at the
    smaller one, which raises their total.
    """
    if new.rho and new.delta * users > 1:
        raise UserError(
            f"a delta of {new.delta:g} is above one over the number of users. Write "
            f"`delta: {safe_delta(users):g}` under `release:`."
        )
    own = min((entry.delta for entry in ledger.entries()), default=new.delta)
    if new.delta < own and own * users <= 1:
        raise ledger.other_delta(own, new.delta)


def obstacles(config: Config, dataset: str, protocol: str, model: str, epsilon: float) -> list[str]:
    """Say what keeps a study's pick from release, as far as the config and the ledger show."""
    found = release_obstacles(config, dataset, protocol, model, epsilon)
    source = config.source(dataset)
    if dataset not in DATASETS and source.layout == "rows" and source.item_separator is None:
        found.append(
            "A release guesses nothing, and the config leaves the files' layout open. The command "
            "prints the lines to add, and spends nothing until they are there."
        )
    if protocol == "temporal" and reads_ages(model_named(model).abilities):
        found.append("Unless the export is fresh, add the day on which it was made as --as-of.")
    try:
        ledger = ledger_of(config, first=not config.release.ledger.expanduser().exists())
        ledger.require_room(ledger.entries(), entry_for(config, dataset, model, epsilon, Path()))
    except UserError as error:
        found.append(str(error))
    return found
