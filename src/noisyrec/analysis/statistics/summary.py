"""From users to groups, and from seeds to one figure with its interval."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics.group_metrics import RANGES, group_metrics
from noisyrec.analysis.results.group import ALL, BUCKETED, GAP, GROUP, HIGH, LOW, Group
from noisyrec.analysis.statistics.jackknife import Samples, Tally, known_mean, known_range
from noisyrec.data.groups import NA


@dataclass(frozen=True)
class _Figures:
    group: Group
    # By metric, each laid out as `Samples`.
    samples: Mapping[str, np.ndarray]
    users: int
    small: bool
    filled_blocks: int


def by_seed(runs: Sequence[pd.DataFrame]) -> dict[str, np.ndarray]:
    """Each numeric column as seeds x users. All runs of a cell list the same users in order."""
    names = runs[0].select_dtypes(["number", "bool"]).columns
    return {name: np.stack([run[name].to_numpy(float) for run in runs]) for name in names}


def summarise(
    runs: Mapping[int, pd.DataFrame],
    spreads: Sequence[pd.DataFrame],
    attributes: pd.DataFrame,
    min_group_size: int,
    private: bool = True,
    extra_metrics: Sequence[str] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One cell's summary, and its figures per seed. A figure over no users is NaN.

    `runs` has each seed's per-user table, `spreads` its figures of the whole catalogue, and
    `attributes` the groups of the same users. Each figure is computed per seed and then averaged,
    but for gaps, which are taken between averages.
    """
    tables, layout = list(runs.values()), Samples(len(runs))
    members = members_of(tables[0], attributes)
    tally = Tally(np.array(list(members.values())))
    metrics = {
        name: layout.over_seeds(figure)
        for name, figure in group_metrics(by_seed(tables), tally, private, extra_metrics).items()
    }
    groups = {}
    for at, (group, size) in enumerate(zip(members, map(np.sum, members.values()), strict=True)):
        own = {name: samples[at] for name, samples in metrics.items()}
        groups[group] = _Figures(group, own, size, size < min_group_size, tally.filled_blocks[at])

    of_all = {
        name: layout.over_seeds(np.stack([one[name] for one in spreads])) for name in spreads[0]
    }
    of_all |= _gaps(groups[Group(LOW)].samples, groups[Group(HIGH)].samples)
    everyone = groups[Group(ALL)]
    figures = [
        *groups.values(),
        _Figures(everyone.group, of_all, everyone.users, everyone.small, everyone.filled_blocks),
    ]
    for attribute in attributes:
        known = [group for group in groups if group.attribute == attribute and group.member != NA]
        figures += _across(attribute, [groups[group] for group in known])
    return _tables(figures, layout, list(runs))


def members_of(users: pd.DataFrame, attributes: pd.DataFrame) -> dict[Group, np.ndarray]:
    members = {Group(ALL): np.ones(len(users), bool)}
    for taste in (LOW, HIGH):
        members[Group(taste)] = (users["popularity_group"] == taste).to_numpy()
    for attribute, values in attributes.items():
        for value in values.cat.remove_unused_categories().cat.categories:
            members[Group.of(attribute, value)] = (values == value).to_numpy()
    return members


def _gaps(low: Mapping[str, np.ndarray], high: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Between the PopLift of users with niche tastes and that of users with mainstream ones."""
    apart = low["mean_poplift"] - high["mean_poplift"]
    gaps = {"gap": abs(low["poplift"] - high["poplift"]), "mean_gap": abs(apart)}
    if "valid_poplift" in low:
        gaps["valid_gap"] = abs(low["valid_poplift"] - high["valid_poplift"])
    if "delta_mean_poplift" in low:
        before = apart - low["delta_mean_poplift"] + high["delta_mean_poplift"]
        gaps["delta_mean_gap"] = abs(apart) - abs(before)
    return gaps


def _across(attribute: str, groups: list[_Figures]) -> Iterator[_Figures]:
    """`NA` is no bucket. A gap also leaves out the small groups, whose noise would decide it."""
    sizeable = [group for group in groups if not group.small]
    for across, used, combine in ((BUCKETED, groups, known_mean), (GAP, sizeable, known_range)):
        if len(used) > (across == GAP):
            yield _Figures(
                Group.over(attribute, across),
                {
                    name: combine(np.stack([g.samples[name] for g in used]))
                    for name in used[0].samples
                },
                sum(group.users for group in used),
                any(group.small for group in used),
                max(2, min(group.filled_blocks for group in used)),
            )


def _tables(
    figures: list[_Figures], layout: Samples, seeds: list[int]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.DataFrame(
        [
            (*one.group, name, one.users, one.small, one.filled_blocks)
            for one in figures
            for name in one.samples
        ],
        columns=[*GROUP, "metric", "users", "small", "blocks"],
    ).astype(dict.fromkeys(GROUP, "str"))
    samples = np.stack([samples for one in figures for samples in one.samples.values()])
    value, margin = samples[:, 0], layout.margin(samples, rows.pop("blocks").to_numpy())
    least, most = np.array([RANGES.get(name, (-np.inf, np.inf)) for name in rows["metric"]]).T
    least[rows["across"] == GAP] = 0
    summary = rows[["group", "metric"]].assign(
        value=value,
        ci_low=np.clip(value - margin, np.fmin(least, value), None),
        ci_high=np.clip(value + margin, None, np.fmax(most, value)),
        **rows[["users", "small", *GROUP[1:]]],
    )
    per_seed = [
        rows.assign(seed=seed, value=values)[["seed", "group", "metric", "value", *GROUP[1:]]]
        for seed, values in zip(seeds, layout.per_seed(samples).T, strict=True)
    ]
    return summary, pd.concat(per_seed, ignore_index=True)
