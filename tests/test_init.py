"""`noisyrec init`, in this process."""

import re
import shlex
import sys
from pathlib import Path

import inprocess
import pandas as pd
import pytest
import yaml
from exports import ratings

from noisyrec import cli

ROWS = ratings()


@pytest.fixture
def init(folder, monkeypatch, capsys):
    def init(arguments):
        """What it prints, or its error."""
        Path("config.yaml").unlink(missing_ok=True)
        monkeypatch.setattr(sys, "argv", ["noisyrec", "init", *shlex.split(arguments)])
        try:
            cli.main()
        except SystemExit as error:
            return str(error)
        return capsys.readouterr().out

    return init


def written():
    return yaml.safe_load(Path("config.yaml").read_text(encoding="utf-8"))


def flags_in(message):
    return " ".join(re.findall(r"` \((--.*?)\)", message))


def test_a_clean_file_is_shown_as_read_and_gets_no_warning(init):
    ROWS.to_csv("shop.csv", index=False)
    shown = init("shop.csv")
    user, item, rating = ROWS.iloc[0]
    assert f"  user '{user}', item '{item}', rating {rating}\n" in shown
    for rating, size in ROWS["rating"].value_counts().items():
        assert re.search(rf"(?m)^ +{size}  {rating}  #+$", shown)
    assert re.search(rf"Heaviest items: '\d+' \({ROWS['item'].value_counts().max()}\)", shown)
    assert not re.search("Warning|unrated|where|temporal", shown)


def test_each_advised_flag_leads_on_to_a_config_that_runs(init):
    rows = pd.DataFrame({"CustomerID": ROWS["user"], "StockCode": ROWS["item"], "Quantity": 1})
    rows = rows.assign(Action="buy, online", InvoiceDate="2024-03-01").astype(object)
    rows.loc[:4, "CustomerID"], rows.loc[5:7, "Quantity"], rows.loc[8:9, "Action"] = "", -1, "view"
    rows.to_csv("shop.csv", index=False)

    refused = init("shop.csv")
    assert not Path("config.yaml").exists()
    warned = init(f"shop.csv {flags_in(refused)}")
    assert re.search(r"198  'buy, online' +#+\n +2  'view'", warned)
    assert "temporal" not in warned  # One day is no timeline.
    shown = init(f"shop.csv {flags_in(refused)} {flags_in(warned)}")
    assert not re.search("Warning|Error", shown)
    account = inprocess.run("preprocess", **written()).stored("preprocess", "account.json")
    counts = [account[key] for key in ("rows_without_user", "rows_not_selected", "interactions")]
    assert (counts, account["warning"]) == ([5, 5, 190], "")
    assert "190  kept" in shown


def test_files_without_headers(init):
    ROWS.assign(time=880_000_000 + ROWS["item"]).to_csv(
        "u.data", sep="\t", header=False, index=False
    )
    Path("u.user").write_text("".join(f"{n}|{20 + n}|{'FM'[n % 2]}|job\n" for n in range(1, 21)))
    arguments = "u.data --users u.user"
    for _ in range(2):
        arguments += f" {flags_in(init(arguments))}"
    shown = init(arguments)
    assert "Groups: age, gender.\n  age: '18-24' (4), '25-34' (10), '35-44' (6)\n" in shown
    assert 'set `protocols: [temporal]` and `columns: {time: "4"}` (--time 4)' in shown


def test_naming_the_time_adds_the_split_by_time(init):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS.index % 10, "D")
    ROWS.assign(ordered=days.strftime("%d/%m/%Y")).to_csv("shop.csv", index=False)
    assert "(--time-format %d/%m/%Y)" in init("shop.csv")
    shown = init("shop.csv --time ordered --time-format %d/%m/%Y")
    assert "validation starts on 2024-01-09 and testing on 2024-01-10" in shown
    assert written()["protocols"] == ["holdout", "temporal"]
    found = inprocess.run("preprocess", **written() | {"protocols": ["temporal"]})
    assert found.stored("preprocess", "account.json")["test_from"] == "2024-01-10"


def test_a_ready_made_split_of_lists(init):
    Path("train.txt").write_text("1 1 2 3\n2 2 3 4 5\n")
    Path("test.txt").write_text("1 4\n2 1 9\n")
    shown = init("train.txt --test test.txt --layout lists")
    assert "Training lacks 0 of the test rows' users and 1 of their items" in shown
    found = inprocess.run("preprocess", **written() | {"models": ["Pop-B"]})
    assert found.stored("preprocess", "account.json")["test_rows"] == 3
