"""Writing a user's file, and reading it as a run does."""

import contextlib
import io
import re
import shlex
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import yaml

from noisyrec import cli
from noisyrec.config.locations import data_files
from noisyrec.config.source import Source
from noisyrec.config.validate import validate
from noisyrec.data.sources import load_rows, load_source
from noisyrec.errors import UserError


def ratings(seed=0):
    """20 users with 10 of 30 items each, as whole numbers."""
    random = np.random.default_rng(seed)
    items = [random.choice(30, 10, replace=False) + 1 for _ in range(20)]
    users, stars = np.repeat(np.arange(1, 21), 10), random.integers(1, 6, 200)
    return pd.DataFrame({"user": users, "item": np.concatenate(items), "rating": stars})


def read(content=None, path="rows.csv", timed=False, **settings):
    """In the current folder."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    if content is not None:
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    source = validate(Source, {"path": path} | settings)
    return load_rows(data_files("own", source).rows.values(), timed=timed)


def refusal(*arguments, **settings):
    with pytest.raises(UserError) as refused:
        read(*arguments, **settings)
    message = str(refused.value)
    assert "\n" not in message
    assert len(message) < 900
    return message


def triples(data):
    if isinstance(data, pd.DataFrame):
        values = data.get("rating", np.ones(len(data)))
        return Counter(zip(map(str, data["user"]), map(str, data["item"]), values, strict=True))
    users, items = data.index.users.take(data.rows.users), data.index.items.take(data.rows.items)
    return Counter(zip(users.to_pylist(), items.to_pylist(), data.rows.values, strict=True))


def advice_in(message):
    """The settings that a message names, as a user would paste them into the config."""
    return yaml.safe_load("\n".join(re.findall(r"`(\w+: [^`]+)`", str(message))))


def strictly(settings, **options):
    """The rows and the items, as a release loads them."""
    return load_source(data_files("own", validate(Source, settings)), strict=True, **options)


def command(line):
    """What `noisyrec` prints in this process, or its error."""
    printed = io.StringIO()
    with mock.patch("sys.argv", ["noisyrec", *shlex.split(line)]):
        try:
            with contextlib.redirect_stdout(printed):
                cli.main()
        except SystemExit as error:
            return str(error)
    return printed.getvalue()


def init(arguments):
    Path("config.yaml").unlink(missing_ok=True)
    return command(f"init {arguments}")


def written():
    return yaml.load(
        Path("config.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )


def written_source():
    [source] = written()["sources"].values()
    return source


def flags_in(message):
    return " ".join(re.findall(r"` \((--.*?)\)", message))
