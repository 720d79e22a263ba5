"""A trained model's scorer, kept in the cache as the object that it is."""

import pickle
from pathlib import Path
from typing import Any

MODEL_FILE = "model.bin"


def save_scorer(scorer: Any, folder: Path) -> None:
    with (folder / MODEL_FILE).open("wb") as file:
        pickle.dump(scorer, file, protocol=5)


def load_scorer(folder: Path) -> Any:
    with (folder / MODEL_FILE).open("rb") as file:
        return pickle.load(file)
