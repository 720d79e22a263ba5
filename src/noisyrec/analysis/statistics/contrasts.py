"""Paired differences between two mechanisms, with p-values that allow for the many tests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from noisyrec.analysis.metrics.accuracy import main_metric
from noisyrec.analysis.results.keys import ALL, CELL, GROUP, Cell
from noisyrec.analysis.statistics.jackknife import known_range
from noisyrec.analysis.statistics.significance import holm
from noisyrec.analysis.statistics.summary import CellFigures

# A difference holds where its corrected p-value is below this.
LEVEL = 0.05
COLUMNS = [*CELL, "other", "group", "metric", "difference", "ci_low", "ci_high", "p_value"]
COLUMNS += ["p_uncorrected", "users", "small", *GROUP[1:]]


def paired(figures: Mapping[Cell, CellFigures]) -> Iterator[pd.DataFrame]:
    """Set each mechanism against those that come before it, all else being equal."""
    alike = defaultdict(list)
    for cell in figures:
        alike[cell._replace(mechanism="")].append(cell)
    for cells in alike.values():
        for other, cell in combinations(cells, 2):
            keys = cell._asdict() | {"other": other.mechanism}
            yield contrast(figures[cell], figures[other]).assign(**keys)


def contrasts_table(pairs: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join all that `paired` gave for a study, and correct the p-values."""
    table = pd.concat([*pairs] or [pd.DataFrame(columns=COLUMNS)], ignore_index=True)
    return table.assign(p_value=corrected(table))[COLUMNS]


def contrast(first: CellFigures, second: CellFigures) -> pd.DataFrame:
    """Return `first` minus `second` for each group and metric, paired by user and by seed.

    Two cases get no p-value, since they would raise false alarms. A small group has too few users
    for the tails of Student's t. And where seeds that otherwise differ give exactly the same
    difference, as they can for a count such as coverage, their spread is unknown and not 0.
    """
    keys = [*GROUP, "metric"]
    rows = first.rows.reset_index(names="at").merge(second.rows[keys].reset_index(names="other_at"))
    # Rounded, so that equal figures differ by 0, however their sums were rounded.
    samples = np.round(first.samples[rows["at"]] - second.samples[rows["other_at"]], 12)
    layout, blocks, difference = first.layout, rows["blocks"].to_numpy(), samples[:, 0]
    margin = layout.margin(samples, blocks)
    varies = known_range(layout.per_seed(samples).T) > 1e-10
    untested = rows["small"] | (~varies & varies.any() & (difference != 0))
    return rows[[*keys, "users", "small"]].assign(
        difference=difference,
        ci_low=difference - margin,
        ci_high=difference + margin,
        p_uncorrected=np.where(untested, np.nan, layout.p_value(samples, blocks)),
    )


def corrected(contrasts: pd.DataFrame) -> pd.Series:
    """Return p-values under which a whole study has a false alarm at most 5% of the time.

    That chance is shared alike by three families, each with Holm's correction: the main metric of
    all users, their other metrics, and the groups. Hundreds of tests of groups thus cannot drown
    the one comparison that a study was run for.
    """
    of_all = contrasts["group"] == ALL
    is_main = of_all & (contrasts["metric"] == contrasts["protocol"].map(main_metric))
    families = contrasts["p_uncorrected"].astype(float).groupby([of_all, is_main])
    return (3 * families.transform(holm)).clip(upper=1)
