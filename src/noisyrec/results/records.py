"""The tables that say what was run, and on what."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from noisyrec.data.groups import NA
from noisyrec.data.split import PARTS, Split
from noisyrec.evaluation.keys import RUN
from noisyrec.evaluation.popularity_floor import popularity_recall
from noisyrec.privacy.masking import mask_notice
from noisyrec.results.cells import AUDITED
from noisyrec.results.stored import joined, keyed, read, read_json
from noisyrec.specs.results import Aggregate, AuditRecord, RunRecord, SplitRecord

SPLIT = ["dataset", "protocol"]
MODEL = [*SPLIT, "model"]


def datasets(splits: Sequence[SplitRecord], runs: Sequence[RunRecord], k: int) -> pd.DataFrame:
    """The rows in each part are summed over the folds."""
    rows = []
    for split in splits:
        accounts = [read_json(folder, "account") for folder in split.folds]
        run = next(
            run for run in runs if all(getattr(run, key) == getattr(split, key) for key in SPLIT)
        )
        tested = len(read(run.evaluation, "per_user"))
        of_groups = read(split.attributes, "groups").attrs["warnings"] if split.attributes else []
        rows.append(
            {key: getattr(split, key) for key in SPLIT}
            | accounts[0]
            | {"warning": "\n".join(filter(None, [accounts[0]["warning"], *of_groups]))}
            | {f"{part}_rows": sum(one[f"{part}_rows"] for one in accounts) for part in PARTS}
            | {"folds": len(accounts), "test_users": tested}
            | {"untested_users": accounts[0]["users"] - tested}
            | {"popularity_recall": fmean(_popularity_recall(fold, k) for fold in split.folds)}
        )
    return pd.DataFrame(rows).drop(columns="checksums").astype({"threshold": float})


def _popularity_recall(folder: str, k: int) -> float:
    data = Split(Path(folder))
    seen = data.part("train", "profile", "valid")
    return popularity_recall(data.part("train"), seen, data.part("test"), k)


def demographics(splits: Sequence[SplitRecord]) -> pd.DataFrame:
    """The size of each group among all users after preprocessing, tested or not."""

    def tables() -> Iterator[pd.DataFrame]:
        for split in splits:
            groups = read(split.attributes, "groups") if split.attributes else pd.DataFrame()
            for attribute, values in groups.items():
                sizes = values.value_counts(sort=False)
                sizes = sizes[(sizes > 0) | (sizes.index == NA)]
                table = pd.DataFrame({"attribute": attribute, "value": sizes.index.astype("str")})
                table = table.assign(users=sizes.to_numpy(), share=sizes.to_numpy() / len(values))
                yield keyed(table, split, SPLIT)

    return joined(tables(), [*SPLIT, "attribute", "value", "users", "share"])


def trainings(runs: Sequence[RunRecord]) -> dict[str, pd.DataFrame]:
    described, curves = [], []
    for run in runs:
        for fold, steps in enumerate(run.folds):
            curve = read(steps.training, "curve")
            best = curve[curve["kept"]].iloc[0]
            described.append(
                {key: getattr(run, key) for key in RUN}
                | {"fold": fold, "epochs": len(curve), "best_epoch": best["epoch"]}
                | {"valid_recall": best["valid_recall"]}
                | {"chosen": json.dumps(read_json(steps.training, "chosen"))}
                | {"split": f"{steps.split}/split.parquet"}
                | {"training_data": f"{steps.training_data}/training_data.parquet"}
                | {"recommendations": f"{steps.lists}/recommendations.parquet"}
            )
            if run.reranker == "none":
                curves.append(keyed(curve.assign(fold=fold)[["fold", *curve]], run, RUN))
    return {"runs": pd.DataFrame(described), "learning_curves": joined(curves, RUN)}


def _values(given: Mapping[str, Any], runs: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Each hyperparameter's value, and what set it."""
    values = {name: (str(value), "config") for name, value in given.items()}
    for name, found in pd.DataFrame(map(json.loads, runs["chosen"])).items():
        if given.get(name) is None:
            chosen = sorted(set(found.dropna()))
            spelled = (one if isinstance(one, str) else f"{one:g}" for one in chosen)
            values[name] = (", ".join(spelled), "each run")
    return values


def settings(study: Aggregate, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows, tried = [], []
    central = {record.mechanism for record in study.privacy if record.trust == "central"}
    for model in study.models:
        own = runs[(runs[MODEL] == [getattr(model, key) for key in MODEL]).all(axis=1)]
        values = _values(model.hyperparameters, own[~own["mechanism"].isin(central)])
        private = _values(model.private_hyperparameters, own[own["mechanism"].isin(central)])
        if model.tune:
            for name, value in read_json(model.tune, "choice").items():
                values[name] = (str(value), "tuning")
                private |= {name: values[name]} if name in private else {}
            tried.append(keyed(read(model.tune, "candidates"), model, MODEL))
        values |= {f"{name} (central DP)": entry for name, entry in private.items()}
        rows += [
            (*(getattr(model, key) for key in MODEL), name, *entry)
            for name, entry in values.items()
        ]
    return {
        "hyperparameters": pd.DataFrame(
            rows, columns=[*MODEL, "hyperparameter", "value", "set_by"]
        ),
        "tuning": joined(tried, [*MODEL, "hyperparameters", "valid_recall", "chosen"]),
    }


def audit(audits: Sequence[AuditRecord]) -> pd.DataFrame:
    columns = [*AUDITED, "profile", "profile_size", "analytic_epsilon", "audited_epsilon"]
    columns += ["worst_audited_epsilon", "worst_audit_limit", "no_finite_epsilon"]
    return joined((keyed(read(one.folder, "audit"), one, AUDITED) for one in audits), columns)


def notices(study: Aggregate) -> list[str]:
    """Those that only the steps' outputs can give."""
    folders = {
        (run.mechanism, fold.training_data): None for run in study.runs for fold in run.folds
    }
    found = (
        mask_notice(study.config["mask"], mechanism, read_json(folder, "density")["fake_share"])
        for mechanism, folder in folders
    )
    return list(dict.fromkeys(filter(None, found)))


def provenance(splits: Sequence[SplitRecord], steps: Sequence[str]) -> Mapping[str, Any]:
    """Versions are those that computed the cached steps, which may be older than today's."""
    versions: dict[str, set[str]] = {}
    recipes = {folder: read_json(folder, "recipe") for folder in steps}
    for recipe in recipes.values():
        for package, version in recipe["versions"].items():
            versions.setdefault(package, set()).add(version)
    checksums: dict[str, dict[str, str]] = {}
    for split in splits:
        own = checksums[split.dataset] = read_json(split.folds[0], "account")["checksums"]
        if split.attributes:
            for file in read_json(split.attributes, "recipe")["settings"]["files"]:
                own[file["layout"].get("member", f"{file['part']}s")] = file["checksum"]
    return {
        "checksums": checksums,
        "versions": {package: sorted(found) for package, found in sorted(versions.items())},
        "steps": list(steps),
        "step_results": {folder: recipe["result"] for folder, recipe in recipes.items()},
    }
