"""The reasons for refusing a release that the config alone shows, each with the lines to add."""

from collections.abc import Iterator

from noisyrec.config import resolve
from noisyrec.config.datasets import DATASETS
from noisyrec.config.locations import data_files
from noisyrec.config.lookup import model_named
from noisyrec.config.release import USUAL_PLANNED, Allowance
from noisyrec.config.schema import Config

# A decision that takes more than this part of the lifetime budget needs `release.planned`.
LARGEST_UNPLANNED_PART = 0.5


def release_obstacles(
    config: Config, dataset: str, protocol: str, model: str, decided_epsilon: float | None = None
) -> list[str]:
    """Say what the config must change before `model` can be released. It reads no data.

    `decided_epsilon` is given where a study chose it, and not where the user typed it.
    """
    found = [*_of_catalogue(config, dataset, model)]
    if model_named(model).abilities.reads_other_users:
        found += _of_filters(config, dataset, protocol)
        found += _of_tuning(config, dataset, model)
    if decided_epsilon and config.release.planned is None:
        found += _of_plan(Allowance.of(config.model_dump()), decided_epsilon)
    return found


def has_public_catalogue(config: Config, dataset: str) -> bool:
    """Tell whether the list of items may be published. A built-in dataset's own list already is."""
    source, declared = config.source(dataset), config.release.public_catalogue
    if (listing := data_files(dataset, source).catalogue) is None:
        return False
    return bool(listing.layout.get("built_in")) if declared is None else declared


def _of_catalogue(config: Config, dataset: str, model: str) -> Iterator[str]:
    listing = data_files(dataset, config.source(dataset)).catalogue
    if has_public_catalogue(config, dataset):
        return
    if listing and config.release.public_catalogue is None:
        yield (
            f"A release would publish every id in {listing.path} and its features, without noise. "
            "That is safe only if the list would be the same whoever is in your data, as a shop's "
            "catalogue is and a list made from the orders is not. If so, write "
            "`public_catalogue: true` under `release:`. If not, write `public_catalogue: false`, "
            "and only items with many users are named."
        )
    elif not model_named(model).abilities.reads_other_users:
        yield (
            f"{model} learns nothing from other users, so its release is only the public list of "
            f"items. Give that list as `items` under `sources: {{{dataset}: ...}}`, and write "
            "`public_catalogue: true` under `release:`."
        )


def _of_filters(config: Config, dataset: str, protocol: str) -> Iterator[str]:
    """Find the filters by which one user's rows would decide which rows of the others count."""
    source, filters = config.source(dataset), resolve.filters(config, dataset, protocol)
    feedback = DATASETS[dataset].feedback if dataset in DATASETS else source.feedback
    has_values = feedback in ("ratings", "counts") or source.columns.named("rating", "count")
    place = f"Under `sources: {{{dataset}: ...}}`, write"
    if filters["threshold"] == "mean" and has_values:
        yield (
            f"`threshold: mean` reads every user's rows without noise. {place} a number, such as "
            "`threshold: 4`, or `threshold: none`."
        )
    if (least := filters["min_item_interactions"]) > 1:
        yield (
            f"`min_item_interactions: {least}` counts other users' rows without noise. {place} "
            "`min_item_interactions: 0`."
        )


def _of_tuning(config: Config, dataset: str, model: str) -> Iterator[str]:
    tuned = next(iter(resolve.candidates(config, dataset, model)), {})
    for name in sorted(resolve.private_hyperparameters(config, dataset, model).keys() & tuned):
        yield (
            f"`tuning` chooses {model}'s `{name}` from true rows. Remove it there, and write a "
            f"value as `hyperparameters: {{{model}: {{{name}: VALUE}}}}`."
        )


def _of_plan(allowance: Allowance, epsilon: float) -> Iterator[str]:
    if (part := min(allowance.part_taken_by(epsilon), 1)) > LARGEST_UNPLANNED_PART:
        each = Allowance(allowance.total_epsilon, allowance.delta, USUAL_PLANNED).each_epsilon
        yield (
            f"A release at ε = {epsilon:g} takes {part:.0%} of what these users can ever give. If "
            "it is to be the only one, write `planned: 1` under `release:`. To leave room for "
            f"more, write `planned: {USUAL_PLANNED}` there, and add {each:g} to `epsilons`. Then "
            "run the study again."
        )
