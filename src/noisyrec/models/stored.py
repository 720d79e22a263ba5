"""A model that is fitted outright, kept in the cache as the object that it is."""

import pickle
from pathlib import Path
from typing import Any


class Stored:
    @staticmethod
    def save(model: Any, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(model, file, protocol=5)

    @staticmethod
    def load(path: Path) -> Any:
        with path.open("rb") as file:
            return pickle.load(file)
