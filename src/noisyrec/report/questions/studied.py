"""What was studied, in plain words."""

from collections.abc import Iterator

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.study import Study
from noisyrec.report.labels import listed

_MECHANISMS = {
    "one-bit": "drops some of each user's interactions and adds a few fake ones",
    "randomized-response": "flips every user-item pair at random, on the user's device",
    "targeted": "perturbs only the interactions that are most typical of a user's group",
    "distributed-user": "has devices add noise to sums, of which the server sees the totals",
    "central-user": "adds noise while a trusted server trains",
    "central-interaction": "adds noise while a trusted server trains",
}
# What each protocol judges the models on.
_PROTOCOLS = {
    "holdout": "a random share of each user's interactions",
    "temporal": "what users did after a point in time",
    "next-item": "each user's last interaction",
    "new-users": "users whom training never saw",
    "user-folds": "a few interactions of each user in turn",
    "item-folds": "a few interactions of each item in turn",
}
# By the start of the name. The first that fits counts.
_MODELS = {
    "Content": "items whose public features are like those of the user's own",
    "History": "a user's own items, by count and age",
    "Trending": "the items that were popular lately, not personalised",
    "Hybrid": "a blend of public features, popularity and which items go together",
    "EASE-device": "EASE corrected for the noise, and scored on the user's device",
    "EASE-debiased": "EASE corrected for the noise",
    "EASE": "a linear model of which items go together",
    "ENMF": "a neural matrix factorisation",
    "iALS": "a matrix factorisation",
    "MF-": "a matrix factorisation",
    "LightGCN": "a graph network",
    "MultVAE": "an autoencoder",
    "Pop-": "the most popular items, not personalised",
    "Mean-": "the best-rated items, not personalised",
    "II-": "items that are like the user's own",
    "UU-": "the items of similar users",
    "recbole.": "a model of the RecBole library",
}
# If a smaller share of the users is tested, the reader is told.
TESTED_SHARE = 0.9


def title(study: Study) -> str:
    datasets = listed(dict.fromkeys(study.display(name) for name, _ in study.places))
    if study.private.empty:
        return f"How well recommenders do on {datasets}"
    return f"What differential privacy does to recommendations on {datasets}"


def judged_on(protocol: str) -> str:
    """Return the words that name a protocol, and say what it tests."""
    return f"judged on {_PROTOCOLS.get(protocol, 'held-out interactions')} ({protocol})"


def data_line(study: Study) -> str:
    """Return the sentence that names the data below an exported figure."""
    places = listed(f"{study.display(name)} ({protocol})" for name, protocol in study.places)
    return f"Data: {places}. {study.basis}"


def nothing_to_ship(study: Study) -> str:
    """Say why a study ends with its findings."""
    if study.private.empty:
        return "This study has no differential privacy."
    return (
        "No mechanism here has a proven guarantee, so none can be shipped. These are the "
        "findings at each mechanism's smallest ε, for the model that does best there."
    )


def paragraphs(study: Study) -> Iterator[str]:
    """Yield the page's introduction, which explains its terms."""
    protocols = list(dict.fromkeys(protocol for _, protocol in study.places))
    judged = f"Models are {', and apart from that '.join(map(judged_on, protocols))}."
    sizes = study.table("datasets").drop_duplicates("dataset").itertuples()
    data = listed(
        f"{study.display(one.dataset)} ({one.users:,} users, {one.items:,} items)" for one in sizes
    )
    noun = "recommenders" if len(study.models) > 1 else "recommender"
    subject = f"the {noun} {listed(map(study.display, study.models))} on {data}"
    if not study.guarantees:
        yield f"This study measures {subject}, without differential privacy (DP). {judged}"
    else:
        # Several would push the decision off the first screen, so `models` describes those.
        own = list(_mechanisms(study))
        yield (
            f"This study runs {subject}. {judged} Differential privacy (DP) adds random noise, so "
            "that little can be learnt about any one person. A setting is a model under a "
            f"mechanism, which adds that noise. {''.join(own if len(own) == 1 else [])}"
        )
        yield (
            "The smaller ε (epsilon) is, the more private. A setting is named by its nominal ε, "
            "which only sets the noise. A proven ε is an upper bound on what leaks, and δ a "
            "small allowance on the chance of each outcome. An audited ε is what an attack on the "
            "code shows to leak at least. Settings are compared by their proven ε for a whole "
            "user, with all of their interactions."
        )
    for place, size in study.sizes.items():
        if size["test_users"] < TESTED_SHARE * size["users"]:
            yield f"On {study.places[place]}, {size['test_users']:,} users are tested."
    by_mrr = any(main_metric(protocol) == "mrr" for protocol in protocols)
    yield (
        f"Recall is the share of a user's held-out items that their top {study.config['k']} finds. "
        + "MRR is one over the rank of the first of them. " * by_mrr
        + "Some held-out rows, the validation rows, choose models and settings; others, the test "
        f"rows, only measure the choice. {_intervals(len(study.config['seeds']))}"
    )


def models(study: Study) -> str:
    """Describe each model, and each mechanism if there are several."""

    def described(name: str) -> str:
        own = (
            text for start, text in _MODELS.items() if name.startswith(start) and ":" not in name
        )
        return f"{study.display(name)} ({next(own, 'written for this study')})"

    sentences = [f"The study runs {listed(map(described, study.models))}."]
    return " ".join(sentences + (own if len(own := list(_mechanisms(study))) > 1 else []))


def _mechanisms(study: Study) -> Iterator[str]:
    kinds: dict[str, dict[str, None]] = {}
    for setting, given in study.guarantees.items():
        if setting.private:
            kind = f"gives {given.kind}" if given.proven else f"has {given.kind}"
            kinds.setdefault(setting.mechanism.partition("(")[0], {})[kind] = None
    for name, found in kinds.items():
        does = _MECHANISMS.get(name, "is this study's own")
        yield f"The mechanism {study.display(name)} {does}; it {' or '.join(found)}."
    if study.forecasts:
        yield "A setting whose name counts more users is a forecast, and is never shipped."


def _intervals(n_seeds: int) -> str:
    if n_seeds == 1:
        return (
            "Each setting ran with one seed, or one draw of all that is random, so 95% intervals "
            "cover the choice of users only."
        )
    wide = " So few seeds widen them." if n_seeds < 4 else ""
    return (
        f"Each setting ran with {n_seeds} seeds, or draws of all that is random, and 95% intervals "
        f"cover both users and seeds.{wide}"
    )
