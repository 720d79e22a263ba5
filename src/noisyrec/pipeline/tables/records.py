"""The tables that say what was run, and on what."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics.popularity import popularity_recall
from noisyrec.analysis.results.keys import RUN, Cell, Notice
from noisyrec.analysis.results.study import SPLIT
from noisyrec.data.groups import NA
from noisyrec.data.items.features import PublicItems, gaps_warning
from noisyrec.data.matrix import lengths
from noisyrec.data.splits.split import PARTS, Split
from noisyrec.pipeline.specs.results import Aggregate, RunRecord, SplitRecord
from noisyrec.pipeline.tables.stored import joined, keyed, read, read_json
from noisyrec.privacy.guarantees.kinds import KINDS
from noisyrec.privacy.mechanisms.masking import mask_notice

MODEL = [*SPLIT, "model"]
_OVER_FOLDS = {
    "popularity_recall": "mean",
    "popularity_valid_recall": "mean",
    "profile_items": "max",
}


def datasets(study: Aggregate) -> pd.DataFrame:
    """Return a row for each split, with its sizes summed over the folds."""
    rows, k = [], study.config["k"]
    for split in study.splits:
        by_fold = [read_json(folder, "row_counts") for folder in split.folds]
        run = next(run for run in study.runs if run.cell.place == (split.dataset, split.protocol))
        tested = len(read(run.evaluation, "per_user"))
        of_groups = read(split.attributes, "groups").attrs["warnings"] if split.attributes else []
        gaps, of_items = _feature_gaps(split)
        rows.append(
            {key: getattr(split, key) for key in SPLIT}
            | by_fold[0]
            | gaps
            | {"warning": "\n".join(filter(None, [by_fold[0]["warning"], *of_groups, *of_items]))}
            | {f"{part}_rows": sum(one[f"{part}_rows"] for one in by_fold) for part in PARTS}
            | {"folds": len(by_fold), "test_users": tested}
            | {"untested_users": by_fold[0]["users"] - tested}
            | pd.DataFrame([_of_fold(fold, k) for fold in split.folds]).agg(_OVER_FOLDS).to_dict()
        )
    table = pd.DataFrame(rows).drop(columns="checksums")
    return table.astype({"threshold": float, "profile_items": int})


def _feature_gaps(split: SplitRecord) -> tuple[dict[str, int], list[str]]:
    if not split.features:
        return {}, []
    ids = pd.Index(read(split.folds[0], "items")["item"])
    gaps = PublicItems.load(split.features).gaps(ids)
    return gaps, gaps_warning(gaps, len(ids))


def _of_fold(folder: str, k: int) -> dict[str, float]:
    """Return the recall of listing the most popular items, and the size of a large profile."""
    data, found = Split(Path(folder)), {}
    for name, column in (("valid", "popularity_valid_recall"), ("test", "popularity_recall")):
        stage = data.stage(name)
        train, users = stage.known if data.by_time else data.part("train"), stage.users
        found[column] = math.nan
        if len(users):
            found[column] = popularity_recall(train, stage.masked[users], stage.targets[users], k)
    sizes = lengths(data.training_rows())
    return found | {"profile_items": math.ceil(np.percentile(sizes[sizes > 0], 95))}


def demographics(splits: Sequence[SplitRecord]) -> pd.DataFrame:
    """Return the size of each group among all users after preprocessing, tested or not."""
    tables = []
    for split in splits:
        groups = read(split.attributes, "groups") if split.attributes else pd.DataFrame()
        for attribute, values in groups.items():
            sizes = values.value_counts(sort=False)
            sizes = sizes[(sizes > 0) | (sizes.index == NA)]
            table = pd.DataFrame({"attribute": attribute, "value": sizes.index.astype("str")})
            table = table.assign(users=sizes.to_numpy(), share=sizes.to_numpy() / len(values))
            tables.append(keyed(table, SPLIT, [split.dataset, split.protocol]))
    return joined(tables, [*SPLIT, "attribute", "value", "users", "share"])


def trainings(runs: Sequence[RunRecord]) -> dict[str, pd.DataFrame]:
    """Return the tables of the runs and of their learning curves."""
    described, curves = [], []
    for run in runs:
        for fold, steps in enumerate(run.folds):
            curve = read(steps.model.folder, "curve")
            best = curve[curve["kept"]].iloc[0]
            row = {
                "seed": run.seed,
                "fold": fold,
                "epochs": len(curve),
                "best_epoch": best["epoch"],
                "valid_recall": best["valid_recall"],
                "chosen": json.dumps(read_json(steps.model.folder, "chosen")),
                "personalised": read_json(steps.model.folder, "released")["personalised"],
                "split": f"{steps.split}/split.parquet",
                "training_data": f"{steps.training_data}/training_data.parquet",
                "recommendations": f"{steps.lists}/recommendations.parquet",
            }
            described.append(run.cell._asdict() | row)
            if run.cell == run.cell.plain:
                curves.append(keyed(curve, [*RUN, "fold"], [*run.cell, run.seed, fold]))
    return {"runs": pd.DataFrame(described), "learning_curves": joined(curves, RUN)}


def _values(given: Mapping[str, Any], runs: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Return each hyperparameter's value, and what set it."""
    values = {name: (str(value), "config") for name, value in given.items()}
    for name, found in pd.DataFrame(map(json.loads, runs["chosen"])).items():
        if given.get(name) is None:
            chosen = sorted({str(one) if isinstance(one, list) else one for one in found.dropna()})
            spelled = (one if isinstance(one, str) else f"{one:g}" for one in chosen)
            values[name] = (", ".join(spelled), "each run")
    return values


def settings(study: Aggregate, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables of the hyperparameters that were used, and of those that tuning tried."""
    rows, tried = [], []
    central = {one.cell.mechanism for one in study.privacy if KINDS[one.trust].budget}
    for model in study.models:
        keys = (*model.cell.place, model.cell.model)
        own = runs[(runs[MODEL] == list(keys)).all(axis=1)]
        values = _values(model.hyperparameters, own[~own["mechanism"].isin(central)])
        private = _values(model.private_hyperparameters, own[own["mechanism"].isin(central)])
        if model.tune:
            for name, value in read_json(model.tune, "choice").items():
                values[name] = (str(value), "tuning")
                private |= {name: values[name]} if name in private else {}
            tried.append(keyed(read(model.tune, "candidates"), MODEL, keys))
        values |= {f"{name} (central DP)": entry for name, entry in private.items()}
        rows += [(*keys, name, *entry) for name, entry in values.items()]
    used = pd.DataFrame(rows, columns=[*MODEL, "hyperparameter", "value", "set_by"])
    tuning = joined(tried, [*MODEL, "hyperparameters", "valid_recall", "chosen"])
    return {"hyperparameters": used, "tuning": tuning}


def notices(study: Aggregate) -> Iterator[Notice]:
    """Yield the notices that only the outputs of the mechanisms and the re-rankers can give."""
    changes: dict[Cell, list[dict[str, bool]]] = {}
    for run in study.runs:
        cell = run.cell
        for fold in run.folds:
            fakes = read_json(fold.training_data, "density")["fake_share"]
            if text := mask_notice(study.config["mask"], cell.mechanism, fakes):
                yield Notice(text, *cell.place, mechanism=cell.mechanism)
            if cell != cell.plain:
                changes.setdefault(cell, []).append(read_json(fold.lists, "changes"))
    for cell, runs in changes.items():
        if not any(run["changed"] for run in runs):
            yield Notice(_why_unchanged(cell, runs, study.config), *cell)


def _why_unchanged(cell: Cell, runs: list[dict[str, bool]], config: Mapping[str, Any]) -> str:
    start = f"{cell.reranker} at weight {cell.reranker_weight:g} changes no list, because"
    if any(run["changeable"] for run in runs):
        return f"{start} the model's scores outweigh it. Raise the weight."
    candidates = max(config["rerank_candidates"], *config["lengths"])
    return (
        f"{start} no user's top {candidates} holds a further "
        "item of a kind that it would prefer. Raise `rerank_candidates`."
    )


def provenance(splits: Sequence[SplitRecord], steps: Sequence[str]) -> Mapping[str, Any]:
    """Return the inputs' checksums, and the library versions that computed the cached steps."""
    versions: dict[str, set[str]] = {}
    recipes = {folder: read_json(folder, "recipe") for folder in steps}
    for recipe in recipes.values():
        for package, version in recipe["versions"].items():
            versions.setdefault(package, set()).add(version)
    checksums: dict[str, dict[str, str]] = {}
    for split in splits:
        own = checksums[split.dataset] = read_json(split.folds[0], "row_counts")["checksums"]
        for folder in filter(None, [split.attributes, split.features]):
            for file in read_json(folder, "recipe")["settings"]["files"]:
                own[file["layout"].get("member", f"{file['part']}s")] = file["checksum"]
    return {
        "checksums": checksums,
        "versions": {package: sorted(found) for package, found in sorted(versions.items())},
        "steps": list(steps),
        "step_results": {folder: recipe["result"] for folder, recipe in recipes.items()},
    }
