"""With a pinned layout, a user's rows follow from their own lines alone, or the file is refused."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import yaml
from exports import command, init, read, refusal, strictly, written, written_source
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from noisyrec.data.sources import with_guesses
from noisyrec.errors import UserError
from noisyrec.release import source as release_source

pytestmark = pytest.mark.usefixtures("folder")
USERS = [f"u{n}" for n in range(12)]
EXAMPLES = 10
CATALOGUE = pd.DataFrame({"sku": range(5001, 5031), "brand": ["x", "y"] * 15})


def lines(template):
    """Three lines for each user, with the user as {u} and small numbers as {a}, {b} and {c}."""
    return [
        template.format(u=user, a=5001 + (n + k) % 7, b=5011 + k, c=1 + (n + k) % 5, k=k)
        for n, user in enumerate(USERS)
        for k in range(3)
    ]


def lists_of(size, separator):
    return [separator.join(str(5001 + n + k) for k in range(size + n % 3)) for n in range(12)]


# Each is a header, the others' lines, a line of the added user with gaps, and the settings given.
FILES = {
    "plain": ("user,item,rating", lines("{u},{a},{c}"), "new,{},{}", {}),
    "preamble": ("Report\n\nuser;item;rating", lines("{u};{a};{c},5"), "new;{};{}", {}),
    "spaces": ("user item rating", lines("{u}  {a} {c}"), "new {} {}", {}),
    "colons": ("user::item::rating", lines("{u}::{a}::{c}"), "new::{}::{}", {}),
    "no header": (
        "# from the shop",
        lines("{u}\t{a}\t{c}"),
        "new\t{}\t{}",
        {"header": False, "columns": {"user": "1", "item": "2", "rating": "3"}},
    ),
    "spaces before quotes": ("user,item,note", lines('{u},  "{a}",x'), "new,{},{}", {}),
    "inches": ("user,item,note", lines('{u},{a}",x'), "new,{},{}", {}),
    "prose": ("user,item,note", lines('{u},{a},"good\nenough"'), "new,{},{}", {}),
    "backslashes": ("user,item,note", lines('{u},"{a}\\"x",y'), "new,{},{}", {}),
    "thousands": ("user;item;rating", lines("{u};{a};{c}.000"), "new;{};{}", {}),
    "filter": ("user;item;q", lines("{u};{a};{c}.000"), "new;{};{}", {"where": {"q": ["<4"]}}),
    "cells": (
        "user,item,note",
        [f'{user},"{items}",x' for user, items in zip(USERS, lists_of(2, ","), strict=True)],
        'new,"{}",{}',
        {},
    ),
    "brackets": ("user,item,note", lines('{u},"[{a}, {b}]",x'), 'new,"{}",{}', {}),
    "numpy": ("user,item,note", lines("{u},[{a} {b}],x"), 'new,"{}",{}', {}),
    "days": (
        "user,item,date",
        [*lines("{u},{a},1{c}/0{c}/2024 10:00 CET"), "u0,1,28/01/2024"],
        "new,{},{}",
        {},
    ),
    "day numbers": ("user,item,date", lines("{u},{a},4500{c}"), "new,{},{}", {}),
    "status": (
        "user,item,status",
        [line + ("paid" if at % 3 == 0 else "") for at, line in enumerate(lines("{u},{a},"))],
        "new,{},{}",
        {"fill_down": ["status"], "where": {"status": ["paid"]}},
    ),
    "orders": (
        "user,item,basket",
        [
            line if at % 3 == 0 else line[line.index(",") :]
            for at, line in enumerate(lines("{u},{a},of-{u}"))
        ],
        "new,{},{}",
        {"fill_down": ["user"]},
    ),
    "totals": ("user,item,rating", [*lines("{u},{a},{c}"), "Total,Total,5"], "new,{},{}", {}),
    "lists": (
        "",
        [
            f"{user} {len(one.split())} {one}"
            for user, one in zip(USERS, lists_of(2, " "), strict=True)
        ],
        "new {} {}",
        {"layout": "lists"},
    ),
    "json": (
        "",
        lines('{{"user": "{u}", "item": {a}, "rating": {c}.50}}'),
        '{{"user": "new", "item": "{}", "rating": 1, "{}": 1}}',
        {"path": "rows.jsonl"},
    ),
}
CELLS = st.sampled_from(
    [
        *(
            "5001",
            "2",
            "4,5",
            "4.5",
            "1.234",
            "1,234,567",
            "5001,GIFTCARD",
            "[5001, 5002]",
            "[1 2]",
        ),
        *(
            "",
            " ",
            '"',
            '"open',
            'shut"',
            '\\"',
            '  "x"',
            "x,,",
            "x;;",
            "a b c",
            "x\ty",
            "x\r",
            "\0",
        ),
        *("01/13/2024", "13/01/2024", "1700000000", "2024-01-01 10:00 EST", "20240101"),
        *("paid", "refunded", "Total", "item", "user", "User", "score", "\\ud83d", "of-u3"),
    ]
)
ADDED = st.lists(st.tuples(st.integers(0, 40), CELLS, CELLS), min_size=1, max_size=3)


def others_rows(data):
    """Each row of the other users, with its time if it has one."""
    users, items = data.index.users.take(data.rows.users), data.index.items.take(data.rows.items)
    times = data.rows.values if data.times is None else data.times
    rows = zip(users.to_pylist(), items.to_pylist(), data.rows.values, times, strict=True)
    return Counter(row for row in rows if row[0] in (*USERS, "Total"))


@pytest.mark.parametrize("name", FILES)
def test_one_users_lines_change_no_other_users_rows(name):
    header, others, template, told = FILES[name]
    told, timed = {"path": "rows.csv"} | told, "date" in header

    def write(body):
        Path(told["path"]).write_text("\n".join([*filter(None, [header]), *body, ""]), newline="")

    write(others)
    guessed = read(timed=timed, **told)
    pinned = with_guesses(told, guessed.guesses)
    expected = others_rows(strictly(pinned, timed=timed)[0])
    assert expected == others_rows(guessed)
    assert {row[0] for row in expected} == set(USERS)

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(ADDED)
    @example([(2, "1", '"open'), (6, "1", 'shut"')])
    @example([(0, '"open', "1"), (4, 'shut"', "1")])
    def check(added):
        body = list(others)
        for place, *cells in added:
            body.insert(place, template.format(*cells))
        write(body)
        with suppress(UserError):
            assert others_rows(strictly(pinned, timed=timed)[0]) == expected

    check()


def released_rows(monkeypatch, folder):
    """Release by the real command, and return the other users' rows that it was made from."""
    loaded, load = [], release_source.load_source

    def spy(*arguments, **options):
        loaded.append(load(*arguments, **options))
        return loaded[-1]

    first = "" if Path("ledger.json").exists() else "--first"
    with monkeypatch.context() as patch:
        patch.setattr(release_source, "load_source", spy)
        said = command(f"release --to {folder} --model Content {first}")
    assert Path(folder).is_dir(), said
    return others_rows(loaded[0][0])


@pytest.mark.parametrize(
    ("name", "flags", "place", "line"),
    [
        ("cells", "", 5, 'new,"5001,GIFTCARD",x'),
        ("brackets", "--item-separator ,", 5, "new,5001,x"),
        ("thousands", "", 5, "new;5001;4,5"),
        ("spaces before quotes", "", 5, "new,5001,x,,,"),
        ("status", "--fill-down status --where status=paid", 1, "new,5001,refunded"),
        ("json", "", 0, '{"user": "new", "item": 5001, "rating": 1, "stars": 2, "item_id": 3}'),
    ],
)
def test_a_release_reads_the_others_alike_with_and_without_one_user(
    name, flags, place, line, monkeypatch
):
    header, others, _, told = FILES[name]
    file, top = Path(told.get("path", "rows.csv")), [header] * bool(header)
    file.write_text("\n".join([*top, *others, ""]))
    CATALOGUE.to_csv("items.csv", index=False)
    assert "Wrote" in init(f"{file} --items items.csv --public-catalogue yes {flags}")
    without = released_rows(monkeypatch, "without")
    assert len(without) >= 36
    file.write_text("\n".join([*top, *others[:place], line, *others[place:], ""]))
    assert released_rows(monkeypatch, "with") == without


def test_a_release_prints_the_lines_that_an_open_layout_lacks(monkeypatch):
    Path("rows.csv").write_text("\n".join([FILES["preamble"][0], *lines("{u};{a};{c}.000")]))
    CATALOGUE.to_csv("items.csv", index=False)
    init("rows.csv --items items.csv --public-catalogue yes")
    source = {"path": "rows.csv", "items": "items.csv", "columns": {"provider": "brand"}}
    config = written() | {
        "sources": {"rows": source | {"threshold": 3, "features": {"brand": "tags"}}}
    }
    Path("config.yaml").write_text(json.dumps(config))
    refused = command("release --to out --model Content --first")
    assert not Path("ledger.json").exists()
    added = yaml.safe_load(refused[refused.index("sources:") :])["sources"]["rows"]
    roles = {"user": "user", "item": "item", "rating": "rating"}
    assert added == {
        "columns": roles | {"item_key": "sku", "provider": "brand"},
        **{"separator": ";", "skip_lines": 2, "item_separator": "", "decimal": "."},
        "item_file": {"separator": ",", "skip_lines": 0},
    }
    config["sources"]["rows"] |= added
    Path("config.yaml").write_text(json.dumps(config))
    assert len(released_rows(monkeypatch, "out")) == 36


def test_init_pins_a_workbook_and_the_key_of_json():
    rows = pd.DataFrame([line.split() for line in lines("{u} {a}")], columns=["user", "item"])
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"note": ["none"]}).to_excel(book, sheet_name="About")
        rows.to_excel(book, sheet_name="Orders", startrow=2, index=False)
    Path("api.json").write_text(json.dumps({"links": [{"a": 1}], "data": rows.to_dict("records")}))
    pinned = {"book.xlsx": {"sheet": "Orders", "skip_lines": 2}, "api.json": {"rows_under": "data"}}
    for file, keys in pinned.items():
        assert "Warning" not in init(file)
        assert written_source().items() >= keys.items()
        assert len(strictly(written_source())[0].rows) == 36


def test_two_stray_quotes_cannot_hide_another_users_row_from_a_release():
    body = [
        "user,item,note",
        'new,1,"open',
        "alice,b,x",
        "bob,c,x",
        'new,2,shut"',
        *lines("{u},{a},x"),
    ]
    pinned = with_guesses({"path": "rows.csv"}, read("\n".join(body)).guesses)
    with pytest.raises(UserError, match="line 3 is inside a value whose quote opens on line 2"):
        strictly(pinned)


def test_a_release_fills_users_down_only_within_an_order():
    body = "user,item\n" + "".join(f"{user},1\n,2\n" for user in USERS)
    guesses = read(body, fill_down=["user"]).guesses
    with pytest.raises(UserError, match="`fill_within: order_id`"):
        strictly({"path": "rows.csv", "fill_down": ["user"]} | guesses)
    shared = "user,item,order\na,1,7\nb,1,7\n,2,7\n"
    assert "have several users" in refusal(shared, fill_down=["user"], fill_within="order")


def test_a_file_with_users_is_no_public_catalogue():
    Path("rows.csv").write_text("\n".join(["user,item,title", *lines("{u},{a},Make {a}")]))
    Path("copy.csv").write_text(Path("rows.csv").read_text().replace("user", "customer"))
    for items, cause in (
        ("rows.csv", "is the ratings file"),
        ("copy.csv", "'customer' names users"),
    ):
        init(f"rows.csv --items {items}")
        assert written_source()["features"] == {"title": "text"}
        assert list(strictly(written_source())[1]) == ["title"]
        with pytest.raises(UserError, match=cause):
            strictly(written_source(), public=True)
