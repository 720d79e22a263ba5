"""Times as exports write them, as microseconds since 1970. A time without a zone is in UTC."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import product

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.columns import bare_name, shown
from noisyrec.data.reading.formats.table import evaluated, literal
from noisyrec.data.reading.layout import setting
from noisyrec.errors import UserError

NO_TIME = np.iinfo(np.int64).min
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SAMPLE = 200

# Seconds, milliseconds, microseconds or nanoseconds: the unit under which the year is below 5138.
_UNIX = """CASE WHEN abs(n) < 1e20 THEN TRY_CAST(n * CASE
    WHEN abs(n) < 1e11 THEN 1e6 WHEN abs(n) < 1e14 THEN 1e3 WHEN abs(n) < 1e17 THEN 1 ELSE 1e-3
END AS BIGINT) END"""
# Days since 1899-12-30, as a spreadsheet counts them, between 1982 and 2064.
_SPREADSHEET = "CASE WHEN n BETWEEN 3e4 AND 6e4 THEN ((n - 25569) * 86400)::BIGINT * 1000000 END"
_ISO = r"CASE WHEN regexp_matches(t, '^\d{4}[-/]') THEN epoch_us(TRY_CAST(t AS TIMESTAMPTZ)) END"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S")
_DATES = (
    *(mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%m %d, %Y", "%a %b %d %H:%M:%S %Y"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y", "%a, %d %b %Y", "%a %b %d %Y"),
)
_ZONE_IN_FORMAT = re.compile(r"\s*(?:(?:GMT|UTC)?%z|%Z)")
_CLOCK_IN_FORMAT = re.compile("%-?[HIcTX]")
# Without a clock, or in ISO's own spelling: looking for zones would take most of the time.
_PLAIN = r"^([^:]*|\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)?)$"
_UNIX_OR_ISO = f"{_UNIX}, {_ISO}"
_NAMED_FORMATS = {"unix": _UNIX_OR_ISO, "iso": _UNIX_OR_ISO, "spreadsheet": _SPREADSHEET}
# Dates such as 2024 and 20240131, which are numbers too, by their numbers of digits.
_COMPACT = {digits: "%Y%m%d%H%M%S"[: digits - 2] for digits in range(4, 15, 2)}
# Hours east of UTC, for abbreviations that have one meaning. BST is British or Bangladeshi, CST
# American, Chinese or Cuban, IST Indian, Irish or Israeli, and PST Pacific or Philippine.
_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EST": -5, "EDT": -4, "MDT": -6, "PDT": -7},
}
_CLOCK = r"\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:\s?[AP]M)?"
# Go and JavaScript follow an offset with the zone's name.
_ZONE = r"(?:GMT|UTC)?[+-][01]?\d(?::?[0-5]\d)?(?: [A-Z]+| \(.*\))?|[A-Z]{3,5}|[A-Z]T|Z"
# Unix's `date` ends with the year.
_ZONED = rf"(?i)^(?P<local>.*?{_CLOCK})\s*(?P<zone>{_ZONE})(?P<year>(?: \d{{4}})?)$"
_HOUR = 3_600 * 10**6


def parse_times(
    texts: pa.Array, spelling: str, zones: Mapping[str, float] | None = None
) -> np.ndarray:
    """Read each text by itself, and give NO_TIME for one that does not fit `spelling`."""
    if spelling in _NAMED_FORMATS:
        expression = _NAMED_FORMATS[spelling]
        is_zoned = ~np.asarray(pc.match_substring_regex(texts, _PLAIN))
        times = _parsed(texts, expression)
    else:
        expression = _by_format(spelling)
        try:
            times = _parsed(texts, expression)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            raise UserError(
                f'`time_format` should be a format such as "%d/%m/%Y", not {spelling!r}.'
            ) from None
        # Where a format without a zone fits, what follows its clock is no zone.
        is_zoned = (times == NO_TIME) | bool(_ZONE_IN_FORMAT.search(spelling))
    if is_zoned.any():
        local, ahead = _without_zones(texts.filter(is_zoned), zones or {})
        found = _parsed(local, expression)
        times[is_zoned] = np.where(found == NO_TIME, NO_TIME, found - ahead)
    return times


def guess_time_format(texts: pa.Array, zones: Mapping[str, float] | None = None) -> str:
    """Find the format that fits the most texts. Refuse texts that could be read in two ways."""
    if not pc.all(pc.match_substring_regex(texts, _PLAIN)).as_py():
        texts = _without_zones(texts, zones or {})[0]
    sample = texts[:: max(1, len(texts) // _SAMPLE)]

    def fits(cells: pa.Array, expression: str) -> np.ndarray:
        return _parsed(cells, expression) != NO_TIME

    # pandas writes whole numbers as 2024.0 if their column has a gap.
    for (digits, spelling), end in product(_COMPACT.items(), ("", ".0")):
        pattern = rf"^(19|20)\d{{{digits - 2}}}{re.escape(end)}$"
        are_alike = np.sum(np.asarray(pc.match_substring_regex(sample, pattern))) > len(sample) / 2
        if are_alike and fits(texts, _by_format(spelling + end)).mean() > 0.9:
            return spelling + end
    are_days = fits(sample, _SPREADSHEET).mean() > 0.9
    if are_days and not (fits(texts, _UNIX) & ~fits(texts, _SPREADSHEET)).any():
        return "spreadsheet"
    usual = fits(sample, _UNIX_OR_ISO)
    dates = {} if usual.all() else {one: fits(sample, _by_format(one)).sum() for one in _DATES}
    if usual.sum() >= max(dates.values(), default=0):
        return "unix" if fits(sample, _UNIX).any() else "iso"
    return _only_format(
        texts, {one: _parsed(texts, _by_format(one)) for one in dates if dates[one]}
    )


def _parsed(texts: pa.Array, expression: str) -> np.ndarray:
    """Compute the times by SQL, in which a text is called `t`, and its number `n`."""
    number = "t, TRY_CAST(replace(t, ',', '.') AS DOUBLE) AS n"
    return np.array(evaluated(texts, number, f"coalesce({expression}, {NO_TIME})"))


def _only_format(texts: pa.Array, readings: dict[str, np.ndarray]) -> str:
    best, *others = sorted(readings, key=lambda one: (readings[one] == NO_TIME).sum())
    unread = readings[best] == NO_TIME
    for other in others:
        read = readings[other] != NO_TIME
        differs = read & (readings[other] != readings[best])
        # Either it reads as many, or it reads some that the best cannot: the file mixes both.
        if differs.any() and (read.sum() == (~unread).sum() or (read & unread).any()):
            raise UserError(
                f"the time {shown(texts[differs.argmax()].as_py())} could have the day or the "
                f"month first. Set {setting('time_format', best)} or "
                f"{setting('time_format', other)}."
            )
    return best


def _by_format(spelling: str) -> str:
    """Return the SQL that reads a format. That of a date alone also allows a time of day."""
    clocks = [""] if _CLOCK_IN_FORMAT.search(spelling) else _CLOCKS
    # Only a zone's full name is still in the texts.
    spellings = dict.fromkeys([spelling, _ZONE_IN_FORMAT.sub("", spelling)])
    formats = ", ".join(literal(one + clock) for one in spellings for clock in clocks)
    found = f"try_strptime(t, [{formats}])"
    # DuckDB takes 24 for the year 24, and reads the word `infinity`.
    return f"CASE WHEN year({found}) >= 1000 THEN epoch_us({found}) END"


def _without_zones(texts: pa.Array, given: Mapping[str, float]) -> tuple[pa.Array, np.ndarray]:
    """Return the local times, and the microseconds by which each is ahead of UTC.

    A zone's full name, such as Europe/London, stays in the text.
    """
    parts = pc.extract_regex(texts, _ZONED)
    if parts.null_count == len(texts):
        return texts, np.zeros(len(texts), np.int64)
    local, zone, year = parts.flatten()
    zones = pc.utf8_upper(zone).fill_null("Z").dictionary_encode()
    known = _HOURS | {name.upper(): hours for name, hours in given.items()}
    hours = {name: known.get(name, _offset(name)) for name in zones.dictionary.to_pylist()}
    if unknown := [name for name, found in hours.items() if found is None]:
        example = texts[pc.index(pc.utf8_upper(zone), unknown[0]).as_py()].as_py()
        named = {**given, **dict.fromkeys(unknown[:5], "HOURS")}
        advice = ", ".join(f"{name}: {value}" for name, value in named.items())
        raise UserError(
            f"the time {shown(example)} has the zone {unknown[0]}, which has several meanings or "
            f"is unknown. Give its hours east of UTC, such as 1 or -8, with `zones: {{{advice}}}`."
        )
    ahead = np.rint(np.array(list(hours.values())) * _HOUR).astype(np.int64)
    return pc.coalesce(pc.binary_join_element_wise(local, year, ""), texts), ahead[zones.indices]


def _offset(zone: str) -> float | None:
    if not (found := re.search(r"([+-])(\d\d?):?(\d\d)?\b", zone)):
        return None
    hours = int(found[2]) + int(found[3] or 0) / 60
    return -hours if found[1] == "-" else hours


def look_like_times(name: str, texts: Sequence[str]) -> bool:
    """Say whether a column holds dates, or Unix seconds or milliseconds from 1989 to 2033."""
    pattern = r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|([6-9]|1\d)\d{8}(\d{3})?(\.0)?"
    fits = [bool(re.fullmatch(pattern, text)) for text in texts if text]
    return len(fits) > len(texts) / 2 and all(fits) and not bare_name(name).endswith("id")


def microseconds(moment: datetime) -> int:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1)


def spelled(time: int) -> str:
    """Spell a time as ISO does, in UTC, with no more digits than it needs."""
    text = str(np.datetime64(int(time), "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")
