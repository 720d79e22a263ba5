"""From users to groups, and from seeds to one figure with its interval."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics.lengths import named_at_length
from noisyrec.analysis.metrics.per_user import RANGES, group_metrics
from noisyrec.analysis.results.keys import ALL, BUCKETED, GAP, GROUP, HIGH, LOW, Group
from noisyrec.analysis.statistics.jackknife import GroupSums, Samples, known_mean, known_range
from noisyrec.data.groups import NA


class _Figures(NamedTuple):
    group: Group
    # By metric, each laid out as `Samples`.
    samples: Mapping[str, np.ndarray]
    users: int
    small: bool
    filled_blocks: int


@dataclass(frozen=True)
class CellFigures:
    """Every figure of one cell, with the jackknife samples that its interval comes from."""

    # A row for each group and metric, with the group's `users` and its filled `blocks`.
    rows: pd.DataFrame
    # One for each row, laid out as `Samples`.
    samples: np.ndarray
    seeds: list[int]

    @property
    def layout(self) -> Samples:
        return Samples(len(self.seeds))

    def with_length(self, further: "CellFigures", k: int) -> "CellFigures":
        """Add the figures that were measured at a further length, as `recall@20` and so on."""
        rows = named_at_length(further.rows, k)
        samples = np.concatenate([self.samples, further.samples[rows.index]])
        return CellFigures(pd.concat([self.rows, rows], ignore_index=True), samples, self.seeds)

    def summary(self) -> pd.DataFrame:
        """Return each figure with its interval, which is cut to what the metric can be."""
        rows, metrics, value = self.rows, self.rows["metric"].tolist(), self.samples[:, 0]
        margin = self.layout.margin(self.samples, rows["blocks"].to_numpy())
        ranges = [RANGES.get(name.partition("@")[0], (-np.inf, np.inf)) for name in metrics]
        least, most = np.array(ranges).T
        least[rows["across"] == GAP] = 0
        low = np.clip(value - margin, np.fmin(least, value), None)
        high = np.clip(value + margin, None, np.fmax(most, value))
        # With no hit, or nothing but hits, the jackknife sees no spread, though there is one.
        is_extreme = np.isin(value, (0, 1)) | (value == most)
        unknown = is_extreme & (margin == 0) & ~rows["metric"].str.startswith("delta_")
        low[unknown] = high[unknown] = np.nan
        figures = pd.DataFrame({"value": value, "ci_low": low, "ci_high": high})
        about = rows[["users", "small", *GROUP[1:]]]
        return pd.concat([rows[["group", "metric"]], figures, about], axis=1)

    def per_seed(self) -> pd.DataFrame:
        """Return each figure as each seed alone gives it."""
        rows = self.rows.iloc[np.tile(np.arange(len(self.rows)), len(self.seeds))]
        values = self.layout.per_seed(self.samples).T.ravel()
        rows = rows.assign(seed=np.repeat(self.seeds, len(self.rows)), value=values)
        return rows[["seed", "group", "metric", "value", *GROUP[1:]]].reset_index(drop=True)


def by_seed(runs: Sequence[pd.DataFrame]) -> dict[str, np.ndarray]:
    """Return each numeric column as seeds x users. A cell's runs list the same users in order."""
    names = runs[0].select_dtypes(["number", "bool"]).columns
    return {name: np.stack([run[name].to_numpy(float) for run in runs]) for name in names}


def cell_figures(
    runs: Mapping[int, pd.DataFrame],
    spreads: Sequence[pd.DataFrame],
    attributes: pd.DataFrame,
    min_group_size: int,
    private: bool = True,
    extra_metrics: Sequence[str] = (),
) -> CellFigures:
    """Compute every metric of one cell for every group. A figure over no users is NaN.

    `runs` has each seed's per-user table, `spreads` its figures of the whole catalogue, and
    `attributes` the groups of the same users. Each figure is computed per seed and then averaged,
    but for gaps, which are taken between averages.
    """
    tables, layout = list(runs.values()), Samples(len(runs))
    members = members_of(tables[0], attributes)
    sums = GroupSums(np.array(list(members.values())))
    metrics = group_metrics(by_seed(tables), sums, private, extra_metrics)
    by_group = layout.over_seeds(np.stack(list(metrics.values()), axis=2))
    groups = {}
    for group, samples, blocks in zip(members, by_group, sums.filled_blocks, strict=True):
        own, size = dict(zip(metrics, samples, strict=True)), members[group].sum()
        groups[group] = _Figures(group, own, size, size < min_group_size, blocks)
    of_all = {
        name: layout.over_seeds(np.stack([one[name] for one in spreads])) for name in spreads[0]
    }
    of_all |= _gaps(groups[Group(LOW)].samples, groups[Group(HIGH)].samples)
    figures = [*groups.values(), groups[Group(ALL)]._replace(samples=of_all)]
    for attribute in attributes:
        known = [group for group in groups if group.attribute == attribute and group.member != NA]
        figures += _across(attribute, [groups[group] for group in known])
    return _stacked(figures, list(runs))


def members_of(users: pd.DataFrame, attributes: pd.DataFrame) -> dict[Group, np.ndarray]:
    """Mark the users of each group: all of them, those of each taste, and each attribute's."""
    members = {Group(ALL): np.ones(len(users), bool)}
    for taste in (LOW, HIGH):
        members[Group(taste)] = (users["popularity_group"] == taste).to_numpy()
    for attribute, values in attributes.items():
        for value in values.cat.remove_unused_categories().cat.categories:
            members[Group.of(attribute, value)] = (values == value).to_numpy()
    return members


def _gaps(low: Mapping[str, np.ndarray], high: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the gaps in PopLift between users with niche tastes and those with mainstream ones."""
    apart = low["mean_poplift"] - high["mean_poplift"]
    gaps = {"gap": abs(low["poplift"] - high["poplift"]), "mean_gap": abs(apart)}
    if "valid_poplift" in low:
        gaps["valid_gap"] = abs(low["valid_poplift"] - high["valid_poplift"])
    if "delta_mean_poplift" in low:
        before = apart - low["delta_mean_poplift"] + high["delta_mean_poplift"]
        gaps["delta_mean_gap"] = abs(apart) - abs(before)
    return gaps


def _across(attribute: str, groups: list[_Figures]) -> Iterator[_Figures]:
    """Yield the mean of an attribute's groups, and the gap between the highest and the lowest.

    The gap leaves out the small groups, whose noise would decide it.
    """
    sizeable = [group for group in groups if not group.small]
    for across, used, combine in ((BUCKETED, groups, known_mean), (GAP, sizeable, known_range)):
        if len(used) > (across == GAP):
            samples = combine(np.array([[*group.samples.values()] for group in used]))
            yield _Figures(
                Group.over(attribute, across),
                dict(zip(used[0].samples, samples, strict=True)),
                sum(group.users for group in used),
                any(group.small for group in used),
                max(2, min(group.filled_blocks for group in used)),
            )


def _stacked(figures: list[_Figures], seeds: list[int]) -> CellFigures:
    keys = [(*one.group, one.users, one.small, one.filled_blocks) for one in figures]
    rows = pd.DataFrame(keys, columns=[*GROUP, "users", "small", "blocks"])
    rows = rows.astype(dict.fromkeys(GROUP, "str"))
    rows = rows.loc[rows.index.repeat([len(one.samples) for one in figures])].reset_index(drop=True)
    rows["metric"] = [name for one in figures for name in one.samples]
    samples = np.stack([samples for one in figures for samples in one.samples.values()])
    return CellFigures(rows, samples, seeds)
