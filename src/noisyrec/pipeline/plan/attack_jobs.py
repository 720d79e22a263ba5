"""Plan the attacks on one model's runs. One that does not fit is left out, with a notice."""

from collections.abc import Iterator, Sequence
from itertools import product

from noisyrec.attacks.names import AttackEntry, Sees
from noisyrec.config.locations import WHOLE
from noisyrec.config.lookup import attack_named
from noisyrec.pipeline.plan.model_jobs import ModelJobs
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.pipeline.specs.base import Code, Folder
from noisyrec.pipeline.specs.models import TrainedModel
from noisyrec.pipeline.specs.privacy import Attack, TopK
from noisyrec.pipeline.specs.results import AttackRecord, Fold
from noisyrec.privacy.guarantees.setting import Privacy


def attacks_on(jobs: ModelJobs, privacies: Sequence[Privacy]) -> Iterator[AttackRecord]:
    """Plan each attack on the first fold of each run, before any re-ranking."""
    data = jobs.data
    for name in jobs.config.attacks:
        entry = attack_named(name)
        if objection := _against_split(entry, data):
            data.notice(f"The attack {name} is left out {objection}.")
            continue
        for privacy, (sees, code) in product(privacies, entry.code.items()):
            if sees == "rows" and privacy.budget:
                continue  # The report takes what the server stores from the guarantee.
            if sees == "model" and jobs.model.feedback:
                data.notice(
                    f"Attacks on the model are left out for {jobs.name}: it needs "
                    f"{jobs.model.feedback}, and they query with 0/1 profiles."
                )
                continue
            folds = [jobs.plain[privacy, seed][0] for seed in jobs.config.seeds]
            seeds = [_attack(data, fold, name, sees, code) for fold in folds]
            yield AttackRecord(cell=jobs.cell(privacy), attack=name, sees=sees, seeds=seeds)


def _against_split(entry: AttackEntry, data: SplitJobs) -> str | None:
    if entry.needs_attributes and not data.has_groups:
        return f"on {data.dataset}: it needs user attributes, and that has none"
    if entry.protocols and data.protocol not in entry.protocols:
        return f"under {data.protocol}: it needs the protocol {' or '.join(entry.protocols)}"
    if entry.protocols and WHOLE not in data.files.rows:
        return f"on {data.dataset}: it needs a split that is drawn at random, and that has its own"
    return None


def _attack(data: SplitJobs, fold: Fold, name: str, sees: Sees, code: Code) -> Folder:
    """Plan one attack, named after its target so that runs with one target share it."""
    targets: dict[Sees, tuple[Folder, TopK | TrainedModel | None]] = {
        "rows": (fold.training_data, None),
        "list": (fold.lists, TopK(lists=fold.lists, k=data.config.k)),
        "model": (fold.model.folder, fold.model),
    }
    attacked, target = targets[sees]
    spec = Attack(
        split=fold.split,
        attributes=data.attributes,
        training_data=fold.training_data,
        code=code,
        target=target,
    )
    words = [name, sees, *data.planner.plan.job(attacked).label.split()[1:]]
    # A stored scorer needs its class, which may be a user's own.
    model = fold.model.spec.model if sees == "model" else None
    return data.planner.add(spec, words, code=[code, model])
