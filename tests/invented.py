"""A results folder with planted figures, so that a test knows what the report has to say."""

import json
import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field, fields, replace

import numpy as np
import pandas as pd

from noisyrec.analysis.decision.curves import forecast_table
from noisyrec.analysis.decision.option_tables import decision_tables
from noisyrec.analysis.decision.rule import as_table
from noisyrec.analysis.decision.search_steps import search_table
from noisyrec.analysis.results.keys import CELL, Cell, Notice
from noisyrec.analysis.results.study import Study
from noisyrec.analysis.statistics import significance
from noisyrec.analysis.statistics.contrasts import contrasts_table, paired
from noisyrec.analysis.statistics.jackknife import MAX_BLOCKS
from noisyrec.analysis.statistics.summary import by_seed, cell_figures
from noisyrec.privacy.budgets.budget import Budget
from noisyrec.privacy.guarantees.guarantee import Evidence
from noisyrec.privacy.guarantees.kinds import COLUMNS, Central, Distributed, Local, OwnRows, as_row
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.terminal import plain_lines

N_USERS = 240
# Its kind of guarantee, its unit, and whether it is proven.
KINDS = {
    "randomized-response": (Local, "interaction", True),
    "central-user": (Central, "user", True),
    "central-interaction": (Central, "interaction", True),
    "distributed-user": (Distributed, "user", True),
    "none": (OwnRows, "user", True),
}
RELEASABLE = ["EASE", "Hybrid", "iALS", "History", "Trending"]
PROFILE_ITEMS = 100
NUMBERS = np.arange(N_USERS)
USERS = pd.DataFrame(
    {
        "popularity_group": np.take(["U_low", "U_mid", "U_mid", "U_mid", "U_high"], NUMBERS % 5),
        "gender": np.take(["F", "M"], NUMBERS % 2),
        "activity": np.take(["low", "mid", "high"], NUMBERS % 3),
    }
)


@dataclass
class Planted:
    """Losses are in percent of a recall of about 0.3."""

    model: str = "EASE"
    mechanism: str = "none"
    epsilon: float = math.inf
    loss: float = 0
    validation_loss: float | None = None
    audited: float | None = None
    no_finite_epsilon: bool = False
    spent_share: float = 1
    delta: float = 1e-5
    validates: bool = False
    # A further loss for the users of a query.
    more_for: dict = field(default_factory=dict)
    reranker: str = "none"
    reranker_weight: float = 0.0
    # Of the lists' popularity, by seed.
    arp_factors: dict = field(default_factory=dict)
    more_users: float = 1
    # How far each user's validation recall lies from the mean, at random.
    validation_noise: float = 0

    def __post_init__(self):
        self.epsilon = float(self.epsilon)
        if self.more_users > 1 and "(" not in self.mechanism:
            self.mechanism += f"(more_users={self.more_users})"


def _per_user(cell, seed, people, first):
    def recall(of):
        loss = of.loss + sum(more * people.eval(who) for who, more in of.more_for.items())
        noise = np.random.default_rng([seed, int(of.loss * 10) % 999]).normal(0, 0.005, N_USERS)
        # The groups' pattern repeats every 30 users, so all groups start with the same mean.
        return np.asarray((0.16 + 0.04 * (NUMBERS // 30)) * (1 - loss / 100) + noise)

    def arp(of):
        return profile * (1.5 + of.loss / 100 * (1 + niche) - of.reranker_weight * niche / 5)

    niche = (people["popularity_group"] == "U_low").to_numpy()
    profile = np.where(niche, 0.1, 0.2)
    valid = cell.loss if cell.validation_loss is None else cell.validation_loss
    luck = np.random.default_rng(int(valid * 10) % 999).normal(size=N_USERS)
    own, base = recall(cell), recall(first)
    users = {
        **dict.fromkeys(["recall", "ndcg", "mrr", "map", "mrr_1r", "mine:novelty"], own),
        **dict.fromkeys(["exposure_head", "exposure_mid", "exposure_tail"], 1 / 3),
        "valid_recall": 0.25 * (1 - valid / 100) + cell.validation_noise * (luck - luck.mean()),
        "arp": arp(cell) * cell.arp_factors.get(seed, 1),
        "valid_arp": arp(replace(cell, loss=valid)),
        "profile_popularity": profile,
        "held_out": 5,
    }
    if cell is not first:
        users |= {f"base_{name}": base for name in ("recall", "ndcg", "mrr", "mine:novelty")}
        users |= {"base_arp": arp(first), "impacted": NUMBERS > 0, "jaccard": 0.5 * (NUMBERS > 0)}
        users["delta_recall_pct"] = 100 * (own / base - 1)
        users["delta_arp_pct"] = 100 * (users["arp"] / arp(first) - 1)
    return pd.DataFrame(dict(people) | users)


def _attacks(cell):
    """The leak halves with epsilon, and the most active users leak most."""
    share = 1 if math.isinf(cell.epsilon) else cell.epsilon / (cell.epsilon + 2)
    kinds = [("attribute", "list", "gender", "auc"), ("interaction", "model", None, "auc")]
    kinds += [("interaction", "model", None, "tpr")]
    kinds += [("relink", "rows", None, "linked_pct")] * (not cell.mechanism.startswith("central"))
    groups = {"all": (None, None, 1), "U_low": (None, None, 1.05)}
    groups |= {"activity=low": ("activity", "low", 0.5), "activity=high": ("activity", "high", 1.4)}
    rows = []
    for attack, sees, attribute, metric in kinds:
        for group, (of, member, factor) in groups.items():
            scale = 100 if metric == "linked_pct" else 1
            value = scale * (0.5 + 0.3 * share * factor)
            figure = (value, value - scale / 50, value + scale / 50)
            rows.append((attack, sees, attribute, group, of, member, metric, *figure, 80, False))
    names = "attack sees attribute group group_attribute member metric value ci_low ci_high"
    return pd.DataFrame(rows, columns=[*names.split(), "users", "small"])


def guarantee_of(cell, group_exponent=0.5):
    kind, unit, proven = KINDS.get(cell.mechanism.split("(")[0], (Local, "interaction", False))
    usual = 0 if kind is OwnRows else 0.97 * cell.epsilon if proven else cell.epsilon + 4
    audited = usual if cell.audited is None else cell.audited
    check = {"epsilon": audited, "worst_audited_epsilon": audited, "log": "log.txt"}
    check["spent"] = [cell.epsilon]
    training = {"chose_on_validation": cell.validates}
    if issubclass(kind, Central):
        training |= Budget(cell.epsilon, cell.delta, unit, None).spending_record()
        training |= {"epsilon": cell.epsilon * cell.spent_share}
        training |= {"protected": N_USERS, "group_exponent": group_exponent}
        training |= {"more_users": cell.more_users}
    if kind is Distributed:
        training |= {one.name: 1.0 for one in fields(Distributed)[len(fields(Central)) :]}
    evidence = Evidence(
        epsilon=cell.epsilon,
        unit=unit,
        delta=None,
        proven=proven,
        check=check | {"no_finite_epsilon": cell.no_finite_epsilon},
        trainings=[training],
        users=N_USERS,
        profile_items=PROFILE_ITEMS,
    )
    return kind.established(evidence)[0]


def _keyed(table, cell):
    keys = pd.DataFrame({key: getattr(cell, key) for key in CELL[2:]}, table.index)
    return pd.concat([keys, table], axis=1)


_MEASURED = {}


def _measured(cell, first, seeds, people, groups, extra):
    """A cell's figures and tables. Many tests plant the same cells, so they are kept."""
    key = repr((cell, first, seeds, extra)), people.to_numpy().astype(str).tobytes(), *people
    if key not in _MEASURED:
        runs = {seed: _per_user(cell, seed, people, first) for seed in seeds}
        spread = pd.DataFrame(dict.fromkeys(["coverage", "gini"], np.full(1 + MAX_BLOCKS, 0.4)))
        private = math.isfinite(cell.epsilon)
        figures = cell_figures(runs, [spread] * len(seeds), groups, 30, private, extra)
        found = {"summary": figures.summary(), "per_seed": figures.per_seed()}
        found["per_user"] = pd.concat(runs, names=["seed"]).reset_index("seed")
        found["runs"] = pd.DataFrame({"personalised": [cell.model not in ("Pop-B", "Trending")]})
        if cell is first:
            found["significance"] = significance.tests_of(by_seed([*runs.values()]), groups)
        if cell.reranker == "none" and (private or cell.model == "History"):
            given = as_row(guarantee_of(cell))
            found["privacy"] = pd.DataFrame([given], columns=COLUMNS[:1] + COLUMNS[2:])
            worst = given["worst_audited_epsilon"]
            if given["trust"] == "local" and not math.isnan(worst):
                found["audit"] = pd.DataFrame(
                    {"profile": ["small", "median", "large"], "profile_size": [5, 20, 90]}
                ).assign(analytic_epsilon=worst, audited_epsilon=worst * np.array([0.98, 0.9, 0.8]))
        _MEASURED[key] = figures, {name: _keyed(table, cell) for name, table in found.items()}
    return _MEASURED[key]


def results(
    folder,
    cells,
    datasets=("shop",),
    seeds=(0, 1, 2),
    people=USERS,
    notices=(),
    searches=(),
    test_users=N_USERS,
    **config,
):
    """Each model's first cell is the one without DP."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"study": "invented", "k": 10, "mask": "original", "seeds": list(seeds)} | config
    config |= {"protocols": ["holdout"], "holdout": {"test_users": None}}
    config |= {"sources": {name: {} for name in datasets}}
    report = {"epsilon_axis": "nominal", "tolerated_loss_pct": 10, "min_group_size": 30}
    report |= {"max_epsilon": 10, "trust_server": True}
    config |= {"report": report | config.get("report", {}), "audit": {"trials": 1000}}
    groups = people.drop(columns="popularity_group").apply(
        lambda values: pd.Categorical(values, [*values.unique(), "NA"])
    )
    parts, of_cells, extra = defaultdict(list), {}, config.get("metrics", [])
    for cell in cells:
        first = next(other for other in cells if other.model == cell.model)
        figures, found = _measured(cell, first, seeds, people, groups, extra)
        if math.isfinite(cell.epsilon) and cell.more_users == 1:
            of_cells[Cell("", "holdout", *(getattr(cell, key) for key in CELL[2:]))] = figures
        if cell.reranker == "none" and config.get("attacks"):
            parts["attacks"].append(_keyed(_attacks(cell), cell))
        for name, table in found.items():
            parts[name].append(table)
    tables = {name: pd.concat(found) for name, found in parts.items()}
    tables["contrasts"] = contrasts_table(paired(of_cells))
    tables["significance"]["p_holm"] = tables["significance"]["p_value"]
    sizes = groups.melt(var_name="attribute").value_counts(sort=False).reset_index(name="users")
    tables |= {
        "datasets": pd.DataFrame(
            {"users": [N_USERS], "items": 500, "interactions": 6000, "threshold": 3.5}
        ).assign(
            test_users=test_users,
            rows_read=9000,
            rows_below_threshold=3000,
            popularity_recall=0.1,
            popularity_valid_recall=0.08,
            warning="",
        ),
        "demographics": sizes.assign(share=sizes["users"] / N_USERS),
        "hyperparameters": pd.DataFrame(
            {"model": [cells[0].model], "hyperparameter": "ridge", "value": "9", "set_by": "config"}
        ),
    }
    for name in ("privacy", "audit", "providers", "attacks"):
        tables.setdefault(
            name,
            pd.DataFrame(columns=[*CELL[2:], "trust", "unit", "upload_bytes", "interaction_share"]),
        )
    tables["privacy"]["search_step"] = False
    tables["privacy"]["releasable_model"] = tables["privacy"]["model"].isin(RELEASABLE)
    tables["audit"] = tables["audit"].drop_duplicates(
        [key for key in ("mechanism", "epsilon", "profile") if key in tables["audit"]]
    )
    for name, table in tables.items():
        each = (table.assign(dataset=dataset, protocol="holdout") for dataset in datasets)
        # As in a study, each run's users are a row group of their own.
        size = N_USERS if name == "per_user" else None
        pd.concat(each).to_parquet(folder / f"{name}.parquet", index=False, row_group_size=size)
    record = {"config": config, "notices": [], "format_version": 1, "checksums": {}, "versions": {}}
    (folder / "provenance.json").write_text(json.dumps(record))
    said = as_table(map(asdict, notices), [key.name for key in fields(Notice)])
    said.to_parquet(folder / "notices.parquet")
    return decided_again(folder, searches)


def decided_again(folder, searches=(), **changes):
    """Store the decision's tables, after changing keys of the config such as `report`."""
    record = json.loads((folder / "provenance.json").read_text())
    for key, values in changes.items():
        record["config"][key] = record["config"].get(key, {}) | values
    (folder / "provenance.json").write_text(json.dumps(record))
    study = Study(folder)
    more = {"forecast": forecast_table(study), "search": search_table(study, searches)}
    for name, table in (decision_tables(study) | more).items():
        table.to_parquet(folder / f"{name}.parquet")
    return folder


def closing_text(folder):
    """The text of decision.txt, without the seconds that drawing a report takes."""
    return "\n".join(plain_lines(DecidedStudy(folder), []))


def both_kinds():
    """Local and central DP, proven or not, with a personalised model and one that is not."""
    niche = {"popularity_group == 'U_low'": 15, "gender == 'F'": 4}
    return [
        Planted(),
        Planted("EASE", "one-bit", 4, loss=1),
        Planted("EASE", "one-bit", 1, loss=20),
        Planted("EASE", "randomized-response", 4, loss=4, validation_loss=2.54),
        Planted("EASE", "randomized-response", 2, loss=7.2, validation_loss=3, more_for=niche),
        Planted("EASE", "randomized-response", 1, loss=70),
        Planted("EASE", "central-user", 10, loss=6, validation_loss=5.54, more_for=niche),
        Planted("EASE", "central-user", 1, loss=35),
        Planted("EASE", "central-interaction", 1, loss=18),
        Planted("Pop-B", loss=55),
        Planted("Pop-B", "randomized-response", 2, loss=56),
        Planted("Pop-B", "randomized-response", 0.5, loss=58),
    ]


def like_the_first_study(**more):
    """A model that ships at ε = 10, with a forecast, and settings that need no trusted server."""
    user = {"model": "Hybrid", "mechanism": "central-user", **more}
    return [
        Planted("iALS"),
        Planted("Hybrid", loss=3.2),
        Planted(**user, epsilon=10, loss=8.8, validation_loss=9.16),
        Planted(**user, epsilon=4, loss=14, validation_loss=13.01),
        Planted(**user, epsilon=1, loss=28.8, validation_loss=28.43),
        Planted(**user, epsilon=10, loss=4, more_users=10),
        Planted(**user, epsilon=1, loss=8, more_users=10),
        Planted("Hybrid", "distributed-user", 10, loss=11.3, validation_loss=11.21),
        Planted("EASE-device", loss=6),
        Planted("EASE-device", "randomized-response", 4, loss=10.7, validation_loss=10.43),
        Planted("EASE-device", "one-bit", 4, loss=6.1),
    ]
