"""`noisyrec release`. Whatever can be refused is refused before the ledger is charged."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from noisyrec.config import resolve
from noisyrec.config.lookup import model_named
from noisyrec.config.schema import Config
from noisyrec.errors import UserError
from noisyrec.files import PARTIAL, publish
from noisyrec.pipeline.plan.job import RESULTS
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon
from noisyrec.privacy.guarantees.risk import MAX_DEFAULT_DELTA, safe_delta
from noisyrec.release import ledger
from noisyrec.release.card import card_of, write_card
from noisyrec.release.rankers import ranker_of
from noisyrec.release.request import Request
from noisyrec.release.secure import rho_for
from noisyrec.release.source import ReleaseData, read_source
from noisyrec.release.training import Spending, train_on_nobody, train_privately
from noisyrec.serving.folder import write_model

# Of delta, for each private choice of a catalogue. It bounds their number in one ledger.
CATALOGUE_DELTA, MAX_RELEASES = 1e-3, 500


def release(config: Config, request: Request, target: Path, releases: int | None) -> list[str]:
    """Write the release to `target`, and return what its maker should know."""
    _require_free(target)
    if config.release.ledger.resolve().is_relative_to(RESULTS.resolve()):
        raise UserError(f"release.ledger: {RESULTS}/ gets deleted. Keep the ledger elsewhere.")
    entry, settings = model_named(request.model), _settings(config, request)
    _say(f"Reading {request.dataset}.")
    source = read_source(config, request.dataset, request.protocol)
    limit = config.release.total_epsilon
    limit = config.report.max_epsilon if limit is None else limit
    spending = _spending(config, request, source, limit, releases)
    new = ledger.Entry(
        dataset=request.dataset,
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        folder=str(target),
        model=request.model,
        epsilon=spending.epsilon,
        delta=spending.delta,
        rho=rho_for(spending.epsilon, spending.delta - spending.catalogue_delta)
        if spending.epsilon
        else 0.0,
        catalogue_delta=spending.catalogue_delta,
    )
    with _appearing_whole(target) as staging:
        entries = ledger.charge(config.release.ledger, new, limit)
        _say(f"Training {request.model} at ε = {spelled_epsilon(spending.epsilon)}.")
        if entry.private:
            with threadpool_limits(1), _shown_progress() as progress:
                trained = train_privately(
                    entry.private.abilities, settings, source, spending, progress
                )
        else:
            assert source.catalogue
            trained = train_on_nobody(entry.abilities, source.catalogue)
        card = card_of(entries, limit, source, trained, by_study=bool(request.option))
        write_model(staging, request.model, list(trained.item_ids), ranker_of(trained.model))
        write_card(staging, card)
    warnings = [f"Warning: {text}" for text in (*source.warnings, *trained.model.notices)]
    return [*warnings, *request.notes, *_summary(config, request, card, target)]


def _require_free(target: Path) -> None:
    if target.is_symlink() or (target.exists() and (not target.is_dir() or any(target.iterdir()))):
        raise UserError(
            f"{target} exists already, and a release replaces nothing. Name a new folder."
        )


def _settings(config: Config, request: Request) -> dict[str, Any]:
    dataset, model = request.dataset, request.model
    settings = resolve.private_hyperparameters(config, dataset, model)
    for name in settings.keys() & next(iter(resolve.candidates(config, dataset, model)), {}).keys():
        raise UserError(
            f"`tuning` chooses {model}'s `{name}` from true rows. Remove it there, and write a "
            f"value as `hyperparameters: {{{model}: {{{name}: VALUE}}}}`."
        )
    return settings


def _spending(
    config: Config, request: Request, source: ReleaseData, limit: float, releases: int | None
) -> Spending:
    delta, users = config.release.delta or config.delta or MAX_DEFAULT_DELTA, source.rows.shape[0]
    if request.epsilon == 0:
        if not (source.catalogue and source.catalogue.features.nnz):
            raise UserError(
                f"{request.model} needs `items` and `features` under the dataset's `sources`."
            )
        return Spending(0.0, delta, 0.0)
    if delta * users > 1:
        raise UserError(
            f"a delta of {delta:g} is above one over the number of users. Write "
            f"`release: {{delta: {safe_delta(users):g}}}`."
        )
    for_catalogue = 0.0 if source.catalogue else delta * CATALOGUE_DELTA
    if releases is None:
        if request.epsilon is None:
            raise UserError(f"{request.model} needs an --epsilon, or --releases to work one out.")
        return Spending(request.epsilon, delta, for_catalogue)
    if not 1 <= releases <= MAX_RELEASES:
        raise UserError(f"--releases should lie between 1 and {MAX_RELEASES}, not at {releases}.")
    if not limit:
        raise UserError("`release.total_epsilon` is 0, which leaves nothing to share. Raise it.")
    share = ledger.equal_share(releases, limit, delta, for_catalogue)
    if request.epsilon and request.epsilon > share and not request.option:
        raise UserError(
            f"{releases} releases within a total of {limit:g} can have ε = "
            f"{int(100 * share) / 100:g} each. Leave --epsilon out, or raise "
            "`release.total_epsilon`."
        )
    return Spending(min(share, request.epsilon or config.report.max_epsilon), delta, for_catalogue)


@contextmanager
def _appearing_whole(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = target.with_name(f"{PARTIAL}{uuid4().hex}")
    staging.mkdir()
    try:
        yield staging
        _require_free(target)
        publish(staging, target)  # It fails if a folder with files has appeared there since.
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _shown_progress() -> Iterator[Any]:
    # Away from a terminal, each update is a line.
    seconds = 0.2 if sys.stderr.isatty() else 15
    earlier = 0
    with tqdm(
        desc="Drawing noise", unit=" numbers", delay=1, mininterval=seconds, leave=False
    ) as bar:

        def progress(done: int, cells: int) -> None:
            nonlocal earlier
            bar.total = earlier + cells  # How many sums follow depends on those so far.
            bar.update(earlier + done - bar.n)
            if done == cells:
                earlier += cells

        yield progress


def _summary(config: Config, request: Request, card: dict[str, Any], target: Path) -> Iterator[str]:
    epsilon = spelled_epsilon(card["epsilon"])
    yield (
        f"Released {card['model']} on {card['dataset']}, with {card['items']:,} items, for a whole "
        f"user at ε = {epsilon} and δ = {card['delta']:g}."
    )
    if card["rho"] and not (
        config.report.trust_server and (not request.option or request.option.trusts_server)
    ):
        yield "A release from a file is central by nature: this machine has read the true rows."
    if card["catalogue_delta"]:
        yield (
            "Without an `items` file, a quarter of the budget went to choosing the catalogue, "
            "which lacks the rarer items. So expect less recall than a study shows."
        )
    if option := request.option:
        level = (
            ""
            if option.user_epsilon == card["epsilon"]
            else f" at ε = {option.user_epsilon:g}, and this one has more noise"
        )
        yield (
            f"In the study, this model lost {option.loss_pct.value:z.1f}% of the recall of "
            f"{option.reference} without DP{level}. That figure comes from true rows, so it is not "
            "in the folder."
        )
    total, limit = spelled_epsilon(card["total_epsilon"]), card["total_epsilon_limit"]
    yield (
        f"It is release {card['releases']} of {card['dataset']} in {config.release.ledger}. They "
        f"add up to ε = {total}, of a limit of {limit:g}."
    )
    yield f"Card: {target / 'card.html'}"


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
