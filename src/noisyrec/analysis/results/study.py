"""A study's stored results, as its tables, figures and report read them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.keys import ALL, Cell, Notice, Place, at, cells_of
from noisyrec.analysis.statistics.differences import Comparisons, Interval
from noisyrec.config.schema import display_name
from noisyrec.data.index import read_table
from noisyrec.privacy.guarantees.guarantee import Guarantee
from noisyrec.privacy.guarantees.kinds import from_row

SPLIT = ["dataset", "protocol"]
BY_MODEL = [*SPLIT, "model"]
# A line of a figure: a model under a mechanism, across the epsilons.
SERIES = [*BY_MODEL, "mechanism"]
BY_EPSILON = [*SERIES, "epsilon"]
# The keys that can have a display name.
NAMED = ["dataset", "model", "mechanism", "reranker"]
INTERVAL = ["value", "ci_low", "ci_high"]


@dataclass(frozen=True, eq=False)
class Study:
    """The tables of a finished study, each read when it is first needed."""

    folder: Path
    # For each model, the one whose published figures apply to it.
    published_as: Mapping[str, str] = field(default_factory=dict)
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = read_table(self.folder / f"{name}.parquet").to_pandas()
        return self._tables[name]

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.folder / "provenance.json").read_text())

    @property
    def config(self) -> dict[str, Any]:
        return self.provenance["config"]

    @property
    def lengths(self) -> list[int]:
        """The lengths at which lists were measured. The first is that of the plain metrics."""
        return self.config.get("lengths") or [self.config["k"]]

    def display(self, name: str) -> str:
        """Return what a reader is shown for a dataset, model, mechanism, re-ranker or plug-in."""
        return display_name(self.config.get("display_names", {}), name)

    def shown(self, setting: Cell) -> Cell:
        """Return the setting under its display names. It is for printing, and looks nothing up."""
        names: dict[str, Any] = {key: self.display(getattr(setting, key)) for key in NAMED}
        return setting._replace(**names)

    @property
    def summary(self) -> pd.DataFrame:
        return self.table("summary")

    @cached_property
    def plain(self) -> pd.DataFrame:
        """The summary's rows for lists that were not re-ranked."""
        return self.summary[self.summary["reranker"] == "none"]

    @cached_property
    def private(self) -> pd.DataFrame:
        return self.plain[np.isfinite(self.plain["epsilon"])]

    @cached_property
    def without_dp(self) -> pd.DataFrame:
        return self.plain[np.isinf(self.plain["epsilon"])]

    @cached_property
    def settings(self) -> list[Cell]:
        return cells_of(of(self.summary, "recall"))

    @cached_property
    def places(self) -> dict[Place, str]:
        """Each pair of a dataset and a protocol, with the name that a reader is shown."""
        found = dict.fromkeys(setting.place for setting in self.settings)
        several = len({protocol for _, protocol in found}) > 1
        return {
            (dataset, protocol): self.display(dataset) + (f", {protocol}" if several else "")
            for dataset, protocol in found
        }

    def titled(self, place: Place, title: str) -> str:
        """Put the name of a dataset and protocol before a title, if the study has several."""
        return f"{self.places[place]}: {title}" if len(self.places) > 1 else title

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(setting.model for setting in self.settings))

    @property
    def attributes(self) -> list[str]:
        return list(self.summary["attribute"].dropna().unique())

    def best_first(self, place: Place) -> list[Cell]:
        """Return the models without DP, by the metric that their protocol is judged by."""
        rows = of(at(self.without_dp, place), main_metric(place[1]))
        return cells_of(rows.sort_values("value", ascending=False, kind="stable"))

    def figure(self, setting: Cell, metric: str, group: str = ALL) -> Interval:
        """Look up a metric of all users, or of those with niche or mainstream tastes."""
        return self._figures.get((setting, group, metric), Interval())

    @cached_property
    def _figures(self) -> dict[tuple[Cell, str, str], Interval]:
        rows = self.summary[self.summary["attribute"].isna()]
        keys = zip(cells_of(rows), rows["group"].tolist(), rows["metric"].tolist(), strict=True)
        return dict(zip(keys, map(Interval._make, rows[INTERVAL].to_numpy().tolist()), strict=True))

    def guarantee(self, setting: Cell) -> Guarantee:
        return self.guarantees[setting]

    @cached_property
    def guarantees(self) -> dict[Cell, Guarantee]:
        """The guarantee of each setting that has one. A re-ranked list has one only under DP."""
        given = map(from_row, self.privacy.to_dict("records"))
        stated = dict(zip(cells_of(self.privacy), given, strict=True))
        covered = (one for one in self.settings if one.private or one in stated)
        return {one: stated[one.plain] for one in covered}

    @cached_property
    def shippable(self) -> list[Cell]:
        """The settings that were measured, which are those of `guarantees` but the forecasts."""
        return [setting for setting in self.guarantees if setting.mechanism not in self.forecasts]

    @cached_property
    def forecasts(self) -> set[str]:
        """The mechanisms that simulate more users."""
        return {one.mechanism for one, given in self.guarantees.items() if given.more_users > 1}

    @cached_property
    def personalised(self) -> set[Cell]:
        runs = self.table("runs")
        return set(cells_of(runs[runs["personalised"]]))

    @cached_property
    def notices(self) -> list[Notice]:
        rows = self.table("notices").astype(object)
        return [Notice(**row) for row in rows.where(rows.notna(), None).to_dict("records")]

    @property
    def privacy(self) -> pd.DataFrame:
        """The table with a row for each setting that has a guarantee, before re-ranking."""
        return self.table("privacy")

    @cached_property
    def attacks(self) -> pd.DataFrame:
        """The attacks' table, with empty text where a key does not apply, for grouping."""
        return self.table("attacks").fillna({"attribute": "", "group_attribute": ""})

    @cached_property
    def sizes(self) -> dict[Place, dict[str, Any]]:
        """Each split's row of the table `datasets`."""
        return self.table("datasets").set_index(SPLIT).to_dict("index")

    def popularity_recall(self, place: Place, metric: str = "recall") -> float:
        """Return the recall of listing the most popular items, from Pop-B where that ran."""
        if (own := self.figure(Cell(*place, "Pop-B"), metric)).known:
            return own.value
        return self.sizes[place][f"popularity_{metric}"]

    @cached_property
    def comparisons(self) -> dict[Place, Comparisons]:
        per_user = pq.ParquetFile(self.folder / "per_user.parquet")
        return {place: Comparisons(per_user, self.without_dp, place) for place in self.places}

    @property
    def basis(self) -> str:
        """The words that tell a table's reader the length of the lists and the number of seeds."""
        seeds = len(self.config["seeds"])
        top = f"Top {self.config['k']}" + (", or as labelled" if self.lengths[1:] else "")
        return f"{top}; " + ("one seed." if seeds == 1 else f"mean of {seeds} seeds.")

    @cached_property
    def caveat(self) -> str:
        """A sentence that warns of epsilons with unlike guarantees, or nothing if all are alike."""
        kinds: dict[str, dict[str, None]] = {}
        for setting, guarantee in self.guarantees.items():
            if setting.private:
                kinds.setdefault(guarantee.kind, {})[self.display(setting.mechanism)] = None
        each = "; ".join(f"{', '.join(names)}: {kind}" for kind, names in kinds.items())
        return f" The mechanisms' ε are not alike ({each})." if len(kinds) > 1 else ""

    def with_baselines(self, private: pd.DataFrame) -> pd.DataFrame:
        """Add to rows with DP their model's rows without, once for each of its mechanisms."""
        baselines = self.without_dp.drop(columns="mechanism")
        return pd.concat([private[SERIES].drop_duplicates().merge(baselines), private])


def of(rows: pd.DataFrame, metric: str, group: str = ALL) -> pd.DataFrame:
    """Return the rows of a summary that hold one metric of one group."""
    return rows[(rows["metric"] == metric) & (rows["group"] == group)]
