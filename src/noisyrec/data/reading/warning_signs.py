"""Signs that a file does not mean what it says. Each warning names the setting to add."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.interactions import Interactions
from noisyrec.data.reading.columns import bare_name, listed, shown
from noisyrec.data.reading.formats.table import Column
from noisyrec.data.reading.layout import setting
from noisyrec.data.reading.numbers import SCALE_STEPS, guessed_numbers
from noisyrec.data.reading.row_filter import RowFilter
from noisyrec.data.reading.tidying import is_on_first_lines

# What databases and analytics tools write for a missing id; and words that may be a real one too.
_NO_ID = ("NULL", "\\N", "#N/A", "<NA>", "(null)", "(not set)", "undefined")
# A report's subtotals.
_TOTALS = ("Total", "TOTAL", "Totals", "Subtotal", "Grand Total", "Grand total")
_MAYBE_NO_ID = "null na n/a nan none nil unknown [unknown] anonymous guest [deleted] - -1 ?".split()
_ROUNDED = r"^\d([.,]\d+[eE]|E)\+\d+$"
# 12:4.5 in the lists of LIBSVM and LDA, and N12-1 in those of MIND.
_WITH_VALUE = r"^(\w*\d)(:[\d.]+|-[01])$"
_NINES = re.compile(r"-?9*[89]|-?255")
# Of columns without a role: their names, and the kinds of event that they may hold.
_KIND_NAMES = (
    "event eventtype eventname action actiontype behavior behaviour behaviortype behaviourtype "
    "interaction interactiontype activity activitytype click clicked isclick liked isread "
    "purchased bought status orderstatus financialstatus paymentstatus"
).split()
_WEAK = (
    "view|pv|impression|shown|seen|skip|dislike|remove|cancel|return|refund|browse|search|"
    "unpaid|pending|void|fail"
)
_STRONG = (
    "buy|bought|purchase|transaction|order|cart|basket|checkout|like|fav|favou?rite|complete|"
    "paid|fulfilled|shipped|delivered"
)
_KIND_WORD = re.compile(
    rf"(page|item|product|add.?to|wc)?.?({_WEAK}|{_STRONG}|click)(l?e?d|s|_\w+)?"
)
_LIKING = re.compile(rf"(add(ed)?to)?({_STRONG})(e?d|s)?")
# Words that do not change what the others mean. WooCommerce writes wc-completed.
_NEUTRAL = "add added to item product event placed online offline store web app mobile wc".split()
MAX_KINDS = 30
_RATING_NAMES = "rating|rate$|score|stars?$|grade|vote|plays|(?<!dis)(?<!ac)count$"
QUANTITY_NAMES = ("quantity", "qty", "units", "orderquantity")


def of_rows(data: Interactions, row_filter: RowFilter) -> Iterator[str]:
    """Warn of ratings, ids and times that may stand for missing ones, or that are damaged."""
    if data.feedback == "ratings" and row_filter.unrated is None:
        yield from _stand_in_ratings(data.rows.values)
    values = data.rows.values
    if len(values) > 20 and values[0] == len(values) - 1 > values[1:].max():
        yield (
            f"The first row's value, {values[0]:.0f}, is the number of rows below it. "
            "If that line gives the matrix's size, remove it."
        )
    for role, ids, numbers in data.sides():
        sizes = np.bincount(numbers, minlength=len(ids))
        names = (role, data.understood.columns[role])
        is_settled = any(name in row_filter.drop and not row_filter.drop[name] for name in names)
        if not is_settled and (found := _stand_in_ids(ids, sizes, *names)):
            yield (
                f"The {role} {listed(found)} has {sum(found.values()):,} rows, and looks like a "
                f"stand-in for a missing id. Leave them out with "
                f"{row_filter.also_dropping({role: list(found)})}."
            )
        yield from _damaged_ids(ids, sizes, role)
    times = np.empty(0) if data.times is None else data.times
    if 0 < (zeros := (times == 0).sum()) < (times > 1e14).sum():
        yield (
            f"{zeros:,} rows have the time 0, and count as the oldest. If it means no time, "
            f"leave them out with {row_filter.also_dropping({'time': ['0']})}."
        )


def _stand_in_ratings(ratings: np.ndarray) -> Iterator[str]:
    values, sizes = np.unique(ratings, return_counts=True)
    ends = [*range(len(values))[:3], *range(len(values))[-3:]]
    found = np.zeros(len(values), bool)
    found[ends] = [bool(_NINES.fullmatch(f"{values[at]:g}")) for at in ends]
    # 99 is a stand-in only if it lies far from the scale.
    if len(scale := values[~found]) < 2:
        return
    found &= np.maximum(values - scale[-1], scale[0] - values) >= scale[-1] - scale[0]
    found &= (abs(values) > 9) | (len(scale) > 2)
    rest = np.flatnonzero(~found)
    if len(rest) > 3 and values[rest[0]] == -1 and values[rest[1]] >= 0 and values[rest[-1]] > 3:
        found[rest[0]], rest = True, rest[1:]
    if len(rest) > 3 and values[rest[0]] == 0:
        zeros, above = sizes[rest[0]], sizes[rest[1]]
        # On a real scale from 0, ratings rise from there or fall gently.
        factor = 3 if above == sizes[rest[1:]].max() else 1.1
        found[rest[0]] = zeros > factor * above + 3 * np.sqrt(zeros + above)
    if found.any():
        scale, named = values[~found], [int(value) for value in values[found]]
        yield (
            f"{sizes[found].sum():,} of {len(ratings):,} ratings are "
            f"{' or '.join(map(str, named))}, and the others run from {scale[0]:g} to "
            f'{scale[-1]:g}. If that means "not rated", set {setting("unrated", named)}; '
            "if not, set it to []."
        )


def _stand_in_ids(ids: pa.Array, sizes: np.ndarray, role: str, name: str) -> dict[str, int]:
    # The column's name is an id where files were joined with their headers.
    repeated = [name] if role == "user" and not name.isdecimal() else []
    certain = np.asarray(pc.is_in(ids, pa.array([*_NO_ID, *_TOTALS, *repeated])))
    possible = np.asarray(pc.is_in(pc.utf8_lower(ids), pa.array(_MAYBE_NO_ID)))
    others = np.sort(sizes[~certain & ~possible])
    found = certain
    if len(others) >= 10:
        found = certain | (possible & (sizes > 2 * np.quantile(others, 0.9)))
        # Any user may stand for all guests; of items, only one called 0 is in doubt.
        towering = (sizes > 4 * others[-2]) & (sizes > 0.05 * sizes.sum())
        found |= towering & (role == "user" or np.asarray(pc.equal(ids, "0")))
    found &= sizes > 0
    return dict(zip(ids.filter(found).to_pylist(), sizes[found].tolist(), strict=True))


def _damaged_ids(ids: pa.Array, sizes: np.ndarray, role: str) -> Iterator[str]:
    if (rounded := np.asarray(pc.match_substring_regex(ids, _ROUNDED))).any():
        example = ids.filter(rounded)[0].as_py()
        yield (
            f"{sizes[rounded].sum():,} rows have {role}s such as {example!r}: "
            f"a spreadsheet has rounded the ids, so different {role}s may have become one. "
            "Export the file again, with that column as text."
        )
    if role == "item" and pc.all(pc.match_substring_regex(ids, _WITH_VALUE)).as_py():
        cores = pc.replace_substring_regex(ids, _WITH_VALUE, r"\1")
        if 1 < len(pc.unique(cores)) < len(ids):
            yield (
                f"The items end in what looks like a rating or a click, as in "
                f"{shown(ids[0].as_py())}, and that counts as part of the id. "
                "Write a row for each pair, with the value in a column of its own."
            )
    # 12.0 beside 12, or an accent as a character of its own beside the accented letter.
    tidy = pc.replace_substring_regex(pc.utf8_normalize(ids, "NFC"), r"^(\d+)\.0$", r"\1")
    twice = pc.and_(pc.not_equal(tidy, ids), pc.is_in(tidy, ids))
    if twins := ids.filter(twice).to_pylist():
        yield (
            f"{len(twins):,} {role}s are spelled in two ways, such as "
            f"{tidy.filter(twice)[0].as_py()!a} and {twins[0]!a}, and count as two. "
            "Export the file again, with that column as text."
        )


def of_threshold(data: Interactions, threshold: float | None) -> Iterator[str]:
    """Warn where dislikes count as positives, because there is no threshold."""
    values = data.rows.values
    unfiltered = data.feedback == "ratings" and threshold is None
    if unfiltered and np.unique(values).tolist() in ([0, 1], [-1, 1]):
        yield (
            f"The ratings are {values.min():g} and 1, and without a threshold both are positives. "
            "To keep only the 1s, set `threshold: 1`."
        )


def of_returns(name: str, quantities: Column, row_filter: RowFilter) -> Iterator[str]:
    if rows := (guessed_numbers(quantities.texts.to_pylist()) < 0)[quantities.codes].sum():
        yield (
            f"{shown(name)} is negative in {rows:,} rows, so returns count as purchases. "
            f"Leave them out with {row_filter.also_dropping({name: ['<0']})}."
        )


def of_kinds(name: str, kinds: Column, users: Column, row_filter: RowFilter) -> Iterator[str]:
    """Warn of several kinds of event, and advise those that show liking, or else the clicks."""
    counts = kinds.counts()
    if is_continued := row_filter.fill_down is None and is_on_first_lines(kinds, users):
        del counts[""]
    if 1 < len(counts) <= MAX_KINDS:
        clicks = [kind for kind in counts if re.fullmatch("click(s|ed)?", kind.casefold())]
        kept = list(filter(shows_liking, counts)) or clicks
        advice = setting("where", {**row_filter.where, name: kept or ["KIND"]})
        if is_continued:
            advice += f", with {setting('fill_down', [name])} for its empty cells"
        yield (
            f"{shown(name)} holds {listed(counts)}, and rows of every kind count alike. "
            f"List the kinds that should count, {'such as' if kept else 'as in'} {advice}."
        )


def of_overlooked_rating(samples: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Warn of the first of these columns that looks like a rating, by its first cells."""
    for name in [name for name, texts in samples.items() if _holds_ratings(name, texts)][:1]:
        yield (
            f"No column is the rating, so every row is a positive. If {shown(name)} is, add "
            f"{setting('columns', {'rating': name})}; if not, set the feedback to events."
        )


def holds_kinds(name: str, texts: Sequence[str]) -> bool:
    """Say by its name and first cells whether a column holds kinds of event, such as views."""
    name, values = bare_name(name), {text.casefold() for text in texts}
    # A label that is no number may be a record company.
    is_label = name == "label" and not any(map(str.isalpha, "".join(values)))
    words = sum(bool(_KIND_WORD.fullmatch(text)) for text in values)
    is_named = name in _KIND_NAMES or is_label
    return 0 < len(values) <= MAX_KINDS and (is_named or 3 * words >= len(values))


def shows_liking(text: str) -> bool:
    """Say whether a kind of event shows liking. `unpaid` and `abandoned cart` do not."""
    words = re.findall(r"[a-z]+|[^\Wa-z_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    known = [word for word in words if word not in _NEUTRAL]
    is_yes = text.casefold() in ("1", "1.0", "true", "yes", "up")
    return is_yes or (bool(known) and all(map(_LIKING.fullmatch, known)))


def _holds_ratings(name: str, texts: Sequence[str]) -> bool:
    name, values = bare_name(name), guessed_numbers(list(set(texts) - {""}))
    if np.isfinite(values).sum() < 2 or re.search("id$|day|month|hour|week|quarter|pos|rank", name):
        return False
    on_scale = 3 <= len(values) <= SCALE_STEPS and bool((abs(values) <= 10).all())
    return on_scale or bool(re.search(_RATING_NAMES, name))
