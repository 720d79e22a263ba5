"""The zones that exports write after a time of day, as offsets or as abbreviations."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyrec.data.reading.columns import shown
from noisyrec.errors import UserError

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


def without_zones(texts: pa.Array, given: Mapping[str, float]) -> tuple[pa.Array, np.ndarray]:
    """The local times, and the microseconds by which each is ahead of UTC.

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
