"""A small shop, and what the tests of `noisyrec release` read from its folder."""

import json
from pathlib import Path

import inprocess
import pandas as pd
import yaml
from samples import two_tastes

ROWS = two_tastes(600, 30)[0]
IDS = [f"sku-{number:02}" for number in range(30)]
TEXT = {"separator": ",", "skip_lines": 0}
UNLISTED = TEXT | {
    "path": "orders.csv",
    "columns": {"user": "user", "item": "item"},
    "feedback": "events",
    "item_separator": "",
}
LISTED = UNLISTED | {
    "columns": {"user": "user", "item": "item", "item_key": "item"},
    "items": "items.csv",
    "item_file": TEXT,
    "features": {"genre": "category"},
}


def configure(source=LISTED, release=None, name="shop", **more):
    values = {"datasets": [name], "sources": {name: source}, "models": ["Hybrid"]}
    values |= {"mechanisms": ["central-user"], "epsilons": [4]}
    values |= {"release": {"public_catalogue": True} | (release or {})} | more
    Path("config.yaml").write_text(yaml.safe_dump(inprocess.QUICK | values))
    return values


def card(folder):
    return json.loads(Path(folder, "card.json").read_bytes())


def entries():
    return json.loads(Path("ledger.json").read_bytes())["releases"]


def everything_in(folder):
    names = {file.name for file in Path(folder).iterdir()}
    assert names == {"model.json", "items.parquet", "card.json", "card.html", "SHA256SUMS"}
    texts = [file.read_text() for file in Path(folder).iterdir() if file.suffix != ".parquet"]
    return "".join(texts) + pd.read_parquet(Path(folder, "items.parquet")).to_csv()


def nothing_came_out():
    made = {"ledger.json", "out"} | {path.name for path in Path().glob(".partial*")}
    return not any(Path(name).exists() for name in made)
