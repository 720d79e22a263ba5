"""The values and times of a file's rows. One message names every kind of row that has none."""

from collections.abc import Collection, Mapping

import numpy as np

from noisyrec.data.reading.columns import shown
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.layout import setting
from noisyrec.data.reading.numbers import advice, is_ambiguous
from noisyrec.data.reading.other_columns import shows_liking
from noisyrec.data.reading.row_filter import RowFilter
from noisyrec.data.reading.times import NO_TIME, guess_time_format, parse_times
from noisyrec.errors import UserError

# More texts than these are no stand-ins for a missing value: the column is spelled another way.
MAX_STAND_INS = 5


class _Faults:
    def __init__(
        self,
        table: Table,
        cells: Mapping[int, Column],
        roles: Mapping[str, int],
        rewritten: Collection[int],
    ) -> None:
        # A row is looked up by the cells that are still as in the file.
        self._findable = [at for at in roles.values() if at not in rewritten]
        self._table, self._cells, self._roles = table, cells, roles
        self.problems: list[str] = []
        self.drop: dict[str, list[str]] = {}
        self.unrated: list[str] = []
        self.note = ""

    def describe(self, role: str, bad: np.ndarray, problem: str = "") -> str:
        """Say where the first faulty row is. `bad` marks the faulty texts of the role's column."""
        column = self._cells[self._roles[role]]
        rows = bad[column.codes]
        row = int(rows.argmax())
        texts = {at: self._cells[at].text(row) for at in (*self._findable, self._roles[role])}
        place = self._table.place_of(texts)
        usual = f"the {role} {shown(text)}" if (text := column.text(row)) else f"no {role}"
        more = f" ({rows.sum():,} such rows)" if rows.sum() > 1 else ""
        return f"{place} has {problem or usual}{more}"

    def unread(self, role: str, bad: np.ndarray, otherwise: str = "") -> list[str]:
        """Return the texts that could not be read, or refuse if they are too many to drop."""
        if not bad.any():
            return []
        if bad.all() and self._cells[self._roles[role]].holds("").all():
            otherwise = "The column is empty. Name another under `columns`."
        if bad.all() or bad.sum() > MAX_STAND_INS:
            raise UserError(f"{self.describe(role, bad)}. {otherwise}")
        self.problems.append(self.describe(role, bad))
        return self._cells[self._roles[role]].texts.filter(bad).to_pylist()

    def refuse(self, wanted: RowFilter) -> None:
        if not self.problems:
            return
        fixes = []
        if drop := {role: values for role, values in self.drop.items() if values}:
            fixes.append(wanted.also_dropping(drop))
        if self.unrated:
            fixes.append(setting("unrated", [*(wanted.unrated or ()), *self.unrated]))
        raise UserError(
            f"{'; '.join(self.problems)}. Mend such rows, or leave them out with "
            f"{' and '.join(fixes)}.{self.note}"
        )


def checked_cells(
    table: Table,
    cells: Mapping[int, Column],
    roles: Mapping[str, int],
    wanted: RowFilter,
    rewritten: Collection[int],
) -> dict[str, np.ndarray]:
    """Return each row's `value`, which is 1 for an event, and any `time` and `order`."""
    faults = _Faults(table, cells, roles, rewritten)
    for role in ("user", "item"):
        column = cells[roles[role]]
        if column.holds("").any():
            empty = np.array([not text for text in column.texts.to_pylist()])
            faults.drop[role] = faults.unread(role, empty)
            if role == "user" and column.text(0) and column.holds("").mean() > 0.5:
                faults.note = " If an empty cell repeats the user above, list it under `fill_down`."
    found = {"value": np.ones(len(column.codes), np.float32)}
    for role in roles.keys() & {"rating", "count"}:
        found["value"] = _numbers(table, cells[roles[role]], role, roles[role], faults)
    if "time" in roles:
        column, zones = cells[roles["time"]], table.layout.get("zones")
        spelling = table.layout.settle(
            "time_format", lambda: guess_time_format(column.texts, zones)
        )
        times = parse_times(column.texts, spelling, zones)
        help_ = 'Give its format in strftime\'s terms under `time_format`, such as "%d/%m/%y".'
        faults.drop["time"] = faults.unread("time", times == NO_TIME, help_)
        found["time"] = times[column.codes]
    if "order" in roles:
        column = cells[roles["order"]]
        places = table.numbers(column.texts.to_pylist(), large=True)
        help_ = "Write plain numbers, or name a column of dates as the `time`."
        faults.drop["order"] = faults.unread("order", np.isnan(places), help_)
        found["order"] = places[column.codes]
    faults.refuse(wanted)
    return found


def _numbers(table: Table, column: Column, role: str, at: int, faults: _Faults) -> np.ndarray:
    texts, name = column.texts.to_pylist(), table.names[at].strip()
    numbers = table.numbers(texts, large=role == "count")
    bad = np.isnan(numbers)
    if (ambiguous := bad & np.array(list(map(is_ambiguous, texts)))).any():
        raise UserError(f"{faults.describe(role, ambiguous)}. {advice(texts[ambiguous.argmax()])}")
    otherwise = "Write plain numbers, such as 4.5, or set `feedback: events` to ignore the column."
    if bad.all() and len(texts) <= MAX_STAND_INS and (liked := list(filter(shows_liking, texts))):
        kept = setting("where", {name: liked})
        otherwise = f"These are kinds of event, and no {role}. Set `feedback: events` and {kept}."
    faults.unrated = faults.unread(role, bad, otherwise)
    if role == "count" and (numbers < 0).any():
        faults.problems.append(faults.describe(role, numbers < 0, "a negative count"))
        faults.drop[role] = ["<0"]
    return numbers[column.codes]
