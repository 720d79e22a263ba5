"""The attacks on one model's runs. One that does not fit is left out, with a notice."""

from collections.abc import Iterator, Sequence

from noisyrec.attacks.names import AttackEntry, Sees
from noisyrec.config.locations import WHOLE
from noisyrec.config.lookup import attack_named
from noisyrec.pipeline.plan.job import Job
from noisyrec.pipeline.plan.model_jobs import Fold, ModelJobs
from noisyrec.pipeline.plan.split_jobs import SplitJobs
from noisyrec.pipeline.specs.models import Recommend, Train
from noisyrec.pipeline.specs.privacy import Attack, QueriedModel, TopK
from noisyrec.pipeline.specs.results import AttackRecord
from noisyrec.privacy.guarantees.setting import Privacy


def attacks_on(jobs: ModelJobs, privacies: Sequence[Privacy]) -> Iterator[AttackRecord]:
    """Plan each attack on the first fold of each run, before any re-ranking."""
    data = jobs.data
    for name in jobs.config.attacks:
        entry = attack_named(name)
        if objection := _against_split(entry, data):
            data.notice(f"The attack {name} is left out {objection}.")
            continue
        for privacy in privacies:
            for sees, code in entry.code.items():
                if sees == "rows" and privacy.budget:
                    continue  # The report takes what the server stores from the guarantee.
                if objection := _against_run(sees, jobs):
                    data.notice(objection)
                    continue
                folds = [jobs.plain[privacy, seed][0] for seed in jobs.config.seeds]
                yield AttackRecord(
                    cell=jobs.cell(privacy),
                    attack=name,
                    sees=sees,
                    seeds=[_attack(jobs, fold, name, sees, code).folder for fold in folds],
                )


def _against_split(entry: AttackEntry, data: SplitJobs) -> str | None:
    if entry.needs_attributes and not (data.files.users and data.source.groups != []):
        return f"on {data.dataset}: it needs user attributes, and that has none"
    if entry.protocols and data.protocol not in entry.protocols:
        return f"under {data.protocol}: it needs the protocol {' or '.join(entry.protocols)}"
    if entry.protocols and WHOLE not in data.files.rows:
        return f"on {data.dataset}: it needs a split that is drawn at random, and that has its own"
    return None


def _against_run(sees: Sees, jobs: ModelJobs) -> str | None:
    if sees == "model" and jobs.model.feedback:
        return (
            f"Attacks on the model are left out for {jobs.name}: it needs {jobs.model.feedback}, "
            "and they query with 0/1 profiles."
        )
    return None


def _attack(jobs: ModelJobs, fold: Fold, name: str, sees: Sees, code: str) -> Job:
    """Plan one attack, named after its target so that runs with one target share it."""
    scoring, training = fold.lists.spec, fold.training.spec
    assert isinstance(scoring, Recommend)
    assert isinstance(training, Train)
    targets: dict[Sees, tuple[Job, TopK | QueriedModel | None]] = {
        "rows": (fold.training_data, None),
        "list": (fold.lists, TopK(lists=fold.lists.folder, k=jobs.config.k)),
        "model": (
            fold.training,
            QueriedModel(
                scoring=scoring,
                scores_new_users=jobs.model.scores_new_users or scoring.true_profiles,
            ),
        ),
    }
    (attacked, target), attributes = targets[sees], jobs.rows.attributes
    spec = Attack(
        split=fold.split.folder,
        attributes=attributes.folder if attributes else None,
        training_data=fold.training_data.folder,
        code=code,
        target=target,
    )
    return jobs.data.planner.add(
        spec,
        [name, sees, *attacked.label.split()[1:]],
        needs=[fold.split, attributes, fold.training_data, attacked],
        # A stored scorer needs its class, which may be a user's own.
        code=[code, training.model] if sees == "model" else [code],
        scores=training if sees == "model" else None,
    )
