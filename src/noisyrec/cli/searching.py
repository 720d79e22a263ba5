"""Finding the smallest epsilon that a tolerated loss allows, by adding runs to a study."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from noisyrec.analysis.decision.search_steps import advanced, searches_to_run
from noisyrec.analysis.decision.searches import Search, read_searches, write_searches
from noisyrec.analysis.results.results import Results
from noisyrec.analysis.results.study import Study
from noisyrec.cli.running import run
from noisyrec.errors import UserError


def search(
    config: Mapping[str, Any] | str | os.PathLike[str],
    directory: str | os.PathLike[str] = ".",
    cores: int | str = "all",
    arguments: Sequence[str] = (),
) -> Results:
    """Run a study, and add values of epsilon until the smallest one within its tolerance is known.

    Args:
        config: A config's values, or its path.
        directory: The working folder. Paths in the config start there, and `results/` goes there.
        cores: A number, or "all".
        arguments: Further ones for Snakemake.

    Returns:
        The study's results. Their table `search` has what was found.

    Example:
        >>> noisyrec.search(study).search["mechanism"].tolist()  # `study` is that of `run`.
        ['central-user']
    """
    return search_with(lambda *targets: run(config, directory, cores, [*targets, *arguments]))


def search_with(run_until: Callable[..., Results]) -> Results:
    """Search with `run_until`, which runs the study up to the rules it is given, or to its end."""
    folder = run_until("aggregate").folder
    study = Study(folder)
    searches = searches_to_run(study, read_searches(folder))
    if not searches:
        raise UserError(
            "there is nothing to search. That takes enough data, and a proven setting that meets "
            "`report.trust_server`, such as one under central-user or distributed-user."
        )
    while True:
        searches = [advanced(one, study) for one in searches]
        write_searches(folder, searches)
        for one in searches:
            print(_described(one), file=sys.stderr, flush=True)
        if all(one.finished for one in searches):
            return run_until()
        study = Study(run_until("aggregate").folder)


def _described(search: Search) -> str:
    subject = f"Search, {search.model} under {search.mechanism} on {search.dataset}"
    if not search.finished:
        values = ", ".join(f"{one:g}" for one in search.epsilons[search.reused :])
        return f"{subject}: its values of ε so far are {values}."
    if search.found is None:
        return f"{subject}: no ε up to the limit loses as little as {search.tolerated_loss_pct:g}%."
    return f"{subject}: ε = {search.found:g} is within the tolerance, and the search ends here."
