"""`noisyrec release`. Whatever can be refused is refused before the ledger is charged."""

import math
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from noisyrec.config.release import Allowance
from noisyrec.config.schema import Config
from noisyrec.errors import UserError
from noisyrec.privacy.guarantees.guarantee import spelled_epsilon
from noisyrec.release.card import card_of, page_of
from noisyrec.release.ledger import Entry, Ledger, entry_for
from noisyrec.release.new_folder import NotWritten, require_free, room_kept, write_somewhere
from noisyrec.release.request import Request
from noisyrec.release.secure import SecureBudget
from noisyrec.release.terminal import progress_bar, say
from noisyrec.release.training import FRESH_DAYS, Recipe


def release(
    config: Config,
    request: Request,
    target: Path,
    first: bool = False,
    as_of: datetime | None = None,
    dry_run: bool = False,
) -> list[str]:
    """Write the release to `target`, and return what its maker should know."""
    ledger = Ledger.of(config, first)
    for entry in (earlier := ledger.entries()):
        if not entry.finished:
            say(
                f"The release to {entry.folder} on {entry.date[:10]} was killed, or is still "
                f"running. Its charge of ε = {spelled_epsilon(entry.epsilon)} stays in the ledger."
            )
    require_free(target)
    if ledger.file.resolve().is_relative_to(target.resolve()):
        raise UserError(f"release.ledger: {target} is to hold the release alone. Move the ledger.")
    new = entry_for(config, request.dataset, request.model, request.epsilon, target)
    ledger.require_room(earlier, new)
    say(f"Reading {request.dataset}.")
    recipe = Recipe.of(config, request.protocol, new, as_of)
    for note in recipe.data.notes:
        print(note, flush=True)
    if recipe.is_stale:
        stale = (
            f"hardly any user has a row from the {FRESH_DAYS} days before "
            f"{recipe.data.as_of:%Y-%m-%d}, which {request.model} counts ages from. It would see "
            f"nothing as recent{', and its lists could be mere noise' if new.rho else ''}."
        )
        # Whether a release at ε = 0 exists must not depend on the rows.
        if new.rho and not as_of:
            raise UserError(
                f"{stale} Nothing was spent. Give the day on which the export was made as --as-of. "
                "The card shows that day, so do not take it from the latest row."
            )
        say(f"Warning: {stale} To give another --as-of, stop with Ctrl-C, which costs nothing.")
    ledger.require_fitting_delta(new, recipe.data.histories.shape[0])
    say("Trying the training once, at no cost.")
    with threadpool_limits(1), ExitStack() as room:
        room.enter_context(room_kept(target, recipe.rehearse()))
        describe = partial(
            card_of, limit=ledger.limit, data=recipe.data, by_study=bool(request.option)
        )
        if dry_run:
            card = describe([*earlier, new], trained=None)
            page = target.with_name(f"{target.name}-draft.html")
            page.write_text(page_of(card), encoding="utf-8")
            return [*_summary(config, request, card), f"Nothing was spent. Draft card: {page}"]
        with _charged(ledger, new) as entries:
            say(f"Training {request.model} at ε = {spelled_epsilon(new.epsilon)}.")
            with progress_bar("Drawing noise", "numbers") as bar:
                trained = recipe.train(partial(SecureBudget, bar=bar))
            card = describe(entries, trained=trained)
            # From here on the model is kept: Ctrl-C would have to discard it, and saves no time.
            room.close()
            room.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
            folder, failure = write_somewhere(target, recipe.to_store(trained, card))
        with suppress(OSError):  # The charge is safe. At worst, later commands say it was killed.
            ledger.finish(new, str(folder))
    if failure:
        raise UserError(
            f"{target} could not be written ({failure}). The release is whole, and is in {folder}. "
            "Move it from there: releasing again would spend more of the budget."
        )
    warnings = [f"Warning: {text}" for text in trained.model.notices]
    return [*warnings, *_summary(config, request, card), f"Card: {target / 'card.html'}"]


@contextmanager
def _charged(ledger: Ledger, new: Entry) -> Iterator[list[Entry]]:
    """Charge the ledger, and refund it if the block fails for a reason other than the rows."""
    entries = None
    try:
        yield (entries := ledger.charge(new))
    except (KeyboardInterrupt, NotWritten):
        ledger.refund(new)
        say("No model came out, so the charge was taken back. Nothing was spent.")
        raise
    except Exception:
        if entries:
            say("This failure may follow from the data, so the charge stays in the ledger.")
            ledger.finish(new, "")
        raise


def _summary(config: Config, request: Request, card: dict[str, Any]) -> Iterator[str]:
    yield from request.notes
    verb, items = "Would release" if card["draft"] else "Released", card["items"]
    yield (
        f"{verb} {card['model']} on {card['dataset']}, {f'with {items:,} items, ' if items else ''}"
        f"for a whole user at ε = {spelled_epsilon(card['epsilon'])} and δ = {card['delta']:g}."
    )
    yield card["risk"][0]
    option = request.option
    if card["rho"] and not (config.report.trust_server and (not option or option.trusts_server)):
        yield "A release from a file is central by nature: this machine has read the true rows."
    if card["catalogue_delta"]:
        yield (
            "Without a public catalogue, a quarter of the budget goes to choosing the catalogue, "
            "which lacks the rarer items. So expect less recall than a study shows."
        )
    if option:
        loss = option.loss_pct.value
        yield (
            f"In the study, this model {'gained' if loss < 0 else 'lost'} {abs(loss):.1f}% of the "
            f"recall of {option.reference} without DP. That figure comes from true rows, so it is "
            "not in the folder."
        )
    allowance = Allowance.of(config.model_dump())
    total = math.inf if card["total_epsilon"] is None else card["total_epsilon"]
    planned = f", of {allowance.planned} planned" if config.release.planned else ""
    yield (
        f"It is release {card['releases']} in {config.release.ledger}{planned}. They add up to ε = "
        f"{spelled_epsilon(total)}, of a limit of {allowance.total_epsilon:g}."
    )
