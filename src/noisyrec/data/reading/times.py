"""Times as exports write them, as microseconds since 1970. A time without a zone is in UTC."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.columns import bare_name, shown
from noisyrec.data.reading.formats.table import connected, literal
from noisyrec.data.reading.row_filter import setting
from noisyrec.data.reading.zones import without_zones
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
_COMPACT = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}


def parse_times(
    texts: pa.Array, time_format: str | None, zones: Mapping[str, float] | None = None
) -> np.ndarray:
    """NO_TIME for a text that is none. Spellings that can be read in two ways are refused."""
    spelling = time_format or ""
    if not spelling and pc.all(pc.match_substring_regex(texts, _PLAIN)).as_py():
        return _local_times(texts, None)
    if _CLOCK_IN_FORMAT.search(spelling) and not _ZONE_IN_FORMAT.search(spelling):
        return _local_times(texts, time_format)  # What follows its clock is no zone.
    local, ahead = without_zones(texts, zones or {})
    times = _local_times(local, time_format)
    return np.where(times == NO_TIME, NO_TIME, times - ahead)


def _local_times(texts: pa.Array, time_format: str | None) -> np.ndarray:
    with connected() as database:

        def parsed(cells: pa.Array, expression: str) -> np.ndarray:
            rows = database.from_arrow(pa.table({"t": cells}))
            rows = rows.project("t, TRY_CAST(replace(t, ',', '.') AS DOUBLE) AS n")
            return rows.project(f"coalesce({expression}, {NO_TIME}) AS at").fetchnumpy()["at"]

        if time_format:
            try:
                return parsed(texts, _by_format(time_format))
            except (duckdb.InvalidInputException, duckdb.NotImplementedException):
                raise UserError(
                    f'`time_format` should be a format such as "%d/%m/%Y", not {time_format!r}.'
                ) from None
        sample = texts[:: max(1, len(texts) // _SAMPLE)]
        for spelling in _compact(sample):
            if ((times := parsed(texts, _by_format(spelling))) != NO_TIME).mean() > 0.9:
                return times
        if (parsed(sample, _SPREADSHEET) != NO_TIME).mean() > 0.9:
            days = parsed(texts, _SPREADSHEET)
            if not ((days == NO_TIME) & (parsed(texts, _UNIX) != NO_TIME)).any():
                return days
        usual = f"{_UNIX}, {_ISO}"
        fits = {"": int((parsed(sample, usual) != NO_TIME).sum())}
        if fits[""] < len(sample):
            fits |= {one: int((parsed(sample, _by_format(one)) != NO_TIME).sum()) for one in _DATES}
        if fits[""] == max(fits.values()):
            return parsed(texts, usual)
        readings = {one: parsed(texts, _by_format(one)) for one in _DATES if fits[one]}
    return _only_reading(texts, readings)


def _only_reading(texts: pa.Array, readings: dict[str, np.ndarray]) -> np.ndarray:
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
    return readings[best]


def _compact(sample: pa.Array) -> Iterator[str]:
    """20240131 is a date, although it is a number too."""
    for length, spelling in _COMPACT.items():
        if any(re.fullmatch(rf"(19|20)\d{{{length - 2}}}", text) for text in sample.to_pylist()):
            yield spelling


def _by_format(spelling: str) -> str:
    """A format of a date alone also reads that date with a time of day."""
    clocks = [""] if _CLOCK_IN_FORMAT.search(spelling) else _CLOCKS
    # Only a zone's full name is still in the texts.
    spellings = dict.fromkeys([spelling, _ZONE_IN_FORMAT.sub("", spelling)])
    formats = ", ".join(literal(one + clock) for one in spellings for clock in clocks)
    found = f"try_strptime(t, [{formats}])"
    # DuckDB takes 24 for the year 24, and reads the word `infinity`.
    return f"CASE WHEN year({found}) >= 1000 THEN epoch_us({found}) END"


def look_like_times(name: str, texts: Sequence[str]) -> bool:
    """Dates, or Unix seconds or milliseconds between 1989 and 2033."""
    pattern = r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|([6-9]|1\d)\d{8}(\d{3})?(\.0)?"
    fits = [bool(re.fullmatch(pattern, text)) for text in texts if text]
    return len(fits) > len(texts) / 2 and all(fits) and not bare_name(name).endswith("id")


def microseconds(moment: datetime) -> int:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1)


def spelled(time: int) -> str:
    """In ISO's spelling and in UTC, with no more digits than it needs."""
    text = str(np.datetime64(int(time), "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")
