"""From `init` to the folder, one added user changes nothing that is read of the others."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from noisyrec.release.secure import SecureBudget

USERS = 300
LAYOUT = {"separator", "skip_lines", "item_separator", "decimal", "quotes"}


def lines(header, line):
    pairs = ((f"u{n}", 5001 + (n + m) % 6) for n in range(USERS) for m in range(2))
    return header + "".join(line(user, item, item + 6) for user, item in pairs)


def in_the_middle(text, added):
    before, after = text.split("u7,", 1)
    first, rest = after.split("\n", 1)
    return f"{before}u7,{first}\n{added}{rest}"


LISTS = lines("user,item\n", lambda u, a, b: f'{u},"{a},{b}' + ",5001" * (a % 3) + '"\n')
BRACKETS = lines("user,item\n", lambda user, a, b: f'{user},"[{a}, {b}]"\n')
DECIMALS = lines(
    "user;item;rating\n", lambda u, a, b: f"{u};{a};{3 + len(u) % 3}.000\n{u};{b};5.000\n"
)
SPACES = lines("user,item\n", lambda user, a, b: f'{user},{a}\n{user},  "{b}"\n')
ORDERS = lines(
    "user,item,status\n", lambda u, a, b: f"{u},{a},{'paid' if a < 5006 else 'void'}\n{u},{b},\n"
)
JSON = lines("", lambda u, *ids: "".join(f'{{"user": "{u}", "item": "{i}"}}\n' for i in ids))
# The file, its name, the same with one more user, and what its owner adds to `init`'s config.
CASES = {
    "a cell is a list": (LISTS, "csv", LISTS + 'new,"5001,GIFTCARD"\n', {}),
    "lists are in brackets": (BRACKETS, "csv", BRACKETS + "new,5001\n", {}),
    "the decimal mark": (DECIMALS, "csv", DECIMALS + "new;5001;4,5\n", {"threshold": 4}),
    "which parser": (SPACES, "csv", SPACES + "new,5001,,,\n", {}),
    "fill_down": (
        ORDERS,
        "csv",
        in_the_middle(ORDERS, "new,5001,void\n"),
        {"fill_down": ["status"], "where": {"status": ["paid"]}},
    ),
    "the keys of JSON": (
        JSON,
        "jsonl",
        json.dumps({"user": "new", "item": "5001", "rating": 1}) + "\n" + JSON,
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_one_more_user_moves_the_counts_by_at_most_one(command, monkeypatch, case):
    without, suffix, with_user, added = CASES[case]
    monkeypatch.setattr(SecureBudget, "_with_noise", lambda self, total, *_: total)
    orders = Path(f"orders.{suffix}")
    orders.write_text(without)
    pd.DataFrame({"item": range(5001, 5013), "genre": [*"ab"] * 6}).to_csv("items.csv", index=False)
    assert "Error" not in command(f"init {orders} --items items.csv")
    config = yaml.safe_load(Path("config.yaml").read_text())
    source = config["sources"]["orders"]
    source |= added | {"min_user_interactions": 0}
    config["release"] = {"public_catalogue": True, "total_epsilon": 99}

    def released(arguments, source=source):
        Path("config.yaml").write_text(yaml.safe_dump(config | {"sources": {"orders": source}}))
        return command(f"release --model EASE --epsilon 10 {arguments}")

    open_layout = {key: value for key, value in source.items() if key not in LAYOUT}
    assert "item_separator:" in released("--to open --first", open_layout)
    assert "Released" in released("--to without --first")
    orders.write_text(with_user)
    if "Released" in (said := released("--to with")):
        before, after = (pd.read_parquet(f"{to}/items.parquet") for to in ("without", "with"))
        assert before["counts"].sum() > USERS / 2
        assert np.linalg.norm(after["counts"] - before["counts"]) <= 1.001
    else:
        assert f"{orders}: " in said
        assert case != "the keys of JSON"
        assert len(json.loads(Path("ledger.json").read_bytes())["releases"]) == 1
