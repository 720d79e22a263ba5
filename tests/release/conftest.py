import shlex
import sys

import numpy as np
import pandas as pd
import pytest
from releasing import IDS, ROWS, configure

from noisyrec import cli


@pytest.fixture
def command(folder, monkeypatch, capsys):
    """Run `noisyrec` in this process, and return all that it prints, with its error."""

    def command(arguments):
        monkeypatch.setattr(sys, "argv", ["noisyrec", *shlex.split(arguments)])
        try:
            cli.main()
            ending = ""
        except SystemExit as error:
            ending = str(error)
        monkeypatch.chdir(folder)
        return "".join([*capsys.readouterr(), ending])

    return command


@pytest.fixture
def release(command):
    """Write the shop's files and config, and return a function that runs `noisyrec release`."""
    users, items = ROWS.nonzero()
    rows = pd.DataFrame({"user": [f"person{user}" for user in users], "item": np.take(IDS, items)})
    rows.loc[len(rows)] = "person0", "only-mine"
    rows.to_csv("orders.csv", index=False)
    genres = {"item": [*IDS, "unsold"], "genre": np.resize(["even", "odd"], 31), "cost": "secret"}
    pd.DataFrame(genres).to_csv("items.csv", index=False)
    configure()
    return lambda arguments: command(f"release {arguments}")
