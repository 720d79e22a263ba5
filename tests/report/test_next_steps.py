"""Each next step that a run prints is followed as a user would, and does what it says."""

import shlex
from pathlib import Path
from unittest.mock import patch

import inprocess
import numpy as np
import pandas as pd
import pytest
import yaml
from invented import closing_text
from samples import random_rows

import noisyrec
from noisyrec.analysis.decision import search_steps
from noisyrec.cli.commands import main
from noisyrec.cli.searching import search_with
from noisyrec.config.check import check_config
from noisyrec.release.closing import completed
from noisyrec.report.next_steps import ADD_MECHANISM, ADD_TO_SOURCE, RUN, SET

USER = "central-user"
SOURCE = {"path": "orders.csv", "columns": {"user": "user", "item": "item"}}
SOURCE |= {"separator": ",", "skip_lines": 0, "feedback": "events", "item_separator": ""}


def write_orders(n_users, n_items=48):
    """Users have one of four tastes."""
    liked = np.add.outer(np.arange(n_users), -np.arange(n_items)) % 4 == 0
    users, items = (liked & (np.random.default_rng(0).random(liked.shape) < 0.8)).nonzero()
    times = 1.7e9 + 1000 * users + np.random.default_rng(1).integers(1000, size=len(users))
    rows = pd.DataFrame({"user": users, "item": items, "time": times.astype(int)})
    rows.to_csv("orders.csv", index=False)


class User:
    """Keeps a config, and types what the last run printed."""

    def __init__(self, n_users=900, source=(), **config):
        write_orders(n_users)
        self.config = {"datasets": ["shop"], "sources": {"shop": SOURCE | dict(source)}}
        self.config |= {"models": ["EASE"], "mechanisms": [USER], "epsilons": [10]} | config
        self.run()

    def run(self, *_):
        self.results = noisyrec.load(inprocess.run(**self.config).folder)
        return self.results

    @property
    def text(self):
        config = check_config(inprocess.QUICK | self.config, [Path("study.yaml")])
        return completed(closing_text(self.results.folder), config, ["--configfile", "study.yaml"])

    @property
    def decision(self):
        [row] = self.results.decision.itertuples()
        return row

    def follow(self, words):
        """Carry out the step that holds these words, and return its sentence."""
        steps = self.text.partition("\nNext: ")[2].split("\nOr: ")
        [step] = [one for one in steps if words in one.splitlines()[0]]
        sentence, *lines = step.splitlines()
        for label, typed in (line.strip().split(":  ", 1) for line in lines):
            if label == RUN:
                self._type(*shlex.split(typed)[1:])
            elif label == ADD_MECHANISM:
                self.config["mechanisms"] += yaml.safe_load(typed)
            elif label == ADD_TO_SOURCE:
                self.config["sources"]["shop"] |= yaml.safe_load(typed)
            else:
                assert label == SET, typed
                [(key, value)] = yaml.safe_load(typed).items()
                merges = isinstance(value, dict)
                self.config[key] = self.config.get(key, {}) | value if merges else value
        return sentence

    def _type(self, command, *arguments):
        assert arguments[-2:] == ("--configfile", "study.yaml")
        if command == "release":
            with patch("sys.argv", ["noisyrec", command, *arguments]):
                main()
        else:
            {"run": self.run, "search": lambda: search_with(self.run)}[command]()

    @property
    def pick(self):
        one = self.decision
        return one.verdict == "ship" and f"{one.model} under {one.mechanism} at ε = {one.epsilon:g}"


@pytest.fixture(autouse=True)
def _without_csv_files(folder, monkeypatch):
    """No step reads them, and they take a tenth of a small study's time."""
    monkeypatch.setattr("noisyrec.pipeline.steps.aggregate.write_csv", lambda _, path: path.touch())


def test_the_release_command_works_as_printed_and_follows_the_ledger():
    user = User(release={"planned": 2, "total_epsilon": 20})
    assert user.text.endswith("noisyrec release --to FOLDER --first --configfile study.yaml")
    for month in ("january", "february"):
        user.follow("Release it")
        assert len(noisyrec.load_release(Path("FOLDER").rename(month)).recommend(["0"], k=3)) == 3
        user.run()
        assert "--first" not in user.text
    assert "First:" in (text := user.text)
    assert "total_epsilon" in text


def test_what_a_release_would_ask_is_said_before_its_command():
    pd.DataFrame({"item": range(48)}).to_csv("items.csv", index=False)
    asked = User(source={"items": "items.csv"}).text.partition("Next:")[2]
    assert "`public_catalogue: true`" in asked
    assert "`planned: 1`" in asked


def test_a_pick_that_cannot_be_released_leads_to_one_that_can():
    mechanisms = [{"central-interaction": {"epsilons": [1]}}, USER]
    user = User(mechanisms=mechanisms, release={"planned": 1})
    assert (user.decision.mechanism, user.decision.releasable) == ("central-interaction", False)
    user.follow(f"It can build EASE under {USER} at ε = 10")
    assert noisyrec.load_release("FOLDER").card["epsilon"] == 10


def test_a_stated_tolerance_a_forecast_and_a_search_each_do_what_they_say(monkeypatch):
    monkeypatch.setattr(search_steps, "MAX_VALUES", 1)  # The first value is enough to ship.
    user = User(epsilons=[0.8])
    assert not user.pick
    user.follow("Forecast how much")
    assert "More users: " in user.text
    assert user.follow("Accept a loss").endswith(f"That ships {user.pick}.")
    user.config |= {"report": {"max_epsilon": 2}, "mechanisms": [USER]}
    user.run()
    user.follow("Search")
    assert 0.8 < user.decision.epsilon <= 2
    assert user.pick


def test_fewer_releases_or_weaker_protection_ship_what_they_name():
    user = User(epsilons=[4], release={"planned": 12})
    assert user.follow("Plan fewer releases").endswith(f"That ships {user.pick}.")
    user.config["release"] = {"planned": 12}
    user.run()
    assert user.follow("Accept weaker protection").endswith(f"That ships {user.pick}.")


def test_another_model_competes_and_then_gets_its_items_file():
    user = User(150, epsilons=[1], report={"max_epsilon": 1, "trust_server": False})
    user.follow("Try Hybrid under distributed-user")
    assert user.results.options.query("not trusts_server")["model"].tolist() == ["Hybrid"]
    titles = [f"taste{item % 4} thing{item}" for item in range(48)]
    pd.DataFrame({"item": range(48), "title": titles}).to_csv("items.csv", index=False)
    user.follow("an items file")
    assert user.results.datasets["items_without_features"].item() == 0
    assert "an items file" not in user.text


def test_a_safe_delta_and_a_reranker_let_settings_compete():
    user = User(delta=0.1)
    user.follow("Leave δ to the study")
    assert user.pick
    user.config["report"] = {"max_popularity_gap": 0}
    user.run()
    user.follow("Try a re-ranker")
    assert set(user.results.options["reranker"]) == {"none", "calibrated"}
    user.follow("Allow a wider gap")
    assert user.pick


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"holdout": {"test_users": 10}}, "Test all of the 900 users"),
        ({"source": {"min_user_interactions": 12}, "n_users": 300}, "left out for their few rows"),
        ({"n_users": 5}, "Export the rows of more users"),
    ],
)
def test_too_little_data_is_mended(config, words):
    user = User(**config)
    assert user.decision.verdict == "too little data"
    write_orders(900)
    user.follow(words)
    assert user.pick


def test_a_third_seed_is_asked_for_where_the_intervals_are_too_wide():
    user = User(5, seeds=[0, 1])
    assert "seed" not in user.text
    users, items = random_rows(40, 300, density=0.1).nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv("orders.csv", index=False)
    user.run()
    user.follow("Add a third seed")
    assert set(user.results.runs["seed"]) == {0, 1, 2}


def test_users_who_come_in_one_burst_are_sent_from_temporal_to_next_item():
    timed = {"columns": SOURCE["columns"] | {"time": "time"}}
    user = User(source=timed, protocols=["temporal"], temporal={"valid": 0.01, "test": 0.01})
    user.follow("each on their own last row")
    assert (user.decision.protocol, user.decision.verdict) == ("next-item", "ship")
