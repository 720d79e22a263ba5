"""Columns without a role that could change what a row means, and the warnings that they give."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from noisyrec.data.reading.columns import bare_name, listed, shown
from noisyrec.data.reading.fill_down import is_on_first_lines
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.layout import setting
from noisyrec.data.reading.numbers import guessed_numbers
from noisyrec.data.reading.row_filter import RowFilter
from noisyrec.data.reading.shapes import SCALE_STEPS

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
_QUANTITY_NAMES = ("quantity", "qty", "units", "orderquantity")


class OtherColumns:
    """Picks doubtful columns by their first rows, so that only those are read in full."""

    def __init__(self, table: Table, unused: Sequence[int], feedback: str) -> None:
        self._table, self._unused = table, unused
        # A rating says by itself what its row means.
        doubted = unused if feedback != "ratings" else ()
        self.kinds = [at for at in doubted if _holds_kinds(table.names[at], table.sample_of(at))]
        quantities = [at for at in doubted if bare_name(table.names[at]) in _QUANTITY_NAMES]
        self.watched = [*self.kinds, *quantities]

    def warnings(
        self,
        cells: Mapping[int, Column],
        users: Column,
        wanted: RowFilter,
        settled: Collection[int],
    ) -> Iterator[str]:
        """Warn of mixed events and of returns, unless `where` or `drop` has `settled` them."""
        for at in (at for at in self.watched if at not in settled):
            name, counts = self._table.names[at].strip(), cells[at].counts()
            if at not in self.kinds:
                negative = guessed_numbers(list(counts)) < 0
                if rows := np.array(list(counts.values()))[negative].sum():
                    yield (
                        f"{shown(name)} is negative in {rows:,} rows, so returns count as "
                        f"purchases. Leave them out with {wanted.also_dropping({name: ['<0']})}."
                    )
                continue
            is_continued = wanted.fill_down is None and is_on_first_lines(cells[at], users)
            if is_continued:
                del counts[""]
            if 1 < len(counts) <= MAX_KINDS:
                kept = _advised_kinds(counts)
                advice = setting("where", {**wanted.where, name: kept or ["KIND"]})
                if is_continued:
                    advice += f", with {setting('fill_down', [name])} for its empty cells"
                yield (
                    f"{shown(name)} holds {listed(counts)}, and rows of every kind count alike. "
                    f"List the kinds that should count, {'such as' if kept else 'as in'} {advice}."
                )

    def overlooked_rating(self, settled: Collection[int]) -> list[str]:
        """Warn of a column that looks like a rating, in a file that is taken for bare events."""
        table = self._table
        names = [
            table.names[at].strip()
            for at in self._unused
            if at not in (*settled, *self.watched)
            and _holds_ratings(table.names[at], table.sample_of(at))
        ]
        return [
            f"No column is the rating, so every row is a positive. If {shown(name)} is, add "
            f"{setting('columns', {'rating': name})}; if not, set the feedback to events."
            for name in names[:1]
        ]


def _holds_kinds(name: str, texts: Sequence[str]) -> bool:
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


def _advised_kinds(kinds: Collection[str]) -> list[str]:
    """Choose the kinds of event that show liking, or the clicks where none does."""
    clicks = [kind for kind in kinds if re.fullmatch("click(s|ed)?", kind.casefold())]
    return list(filter(shows_liking, kinds)) or clicks


def _holds_ratings(name: str, texts: Sequence[str]) -> bool:
    name, values = bare_name(name), guessed_numbers(list(set(texts) - {""}))
    if np.isfinite(values).sum() < 2 or re.search("id$|day|month|hour|week|quarter|pos|rank", name):
        return False
    on_scale = 3 <= len(values) <= SCALE_STEPS and bool((abs(values) <= 10).all())
    return on_scale or bool(re.search(_RATING_NAMES, name))
