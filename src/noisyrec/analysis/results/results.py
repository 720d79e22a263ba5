"""A study's stored results, for a script or a notebook."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from noisyrec.analysis.results.keys import RUN
from noisyrec.errors import UserError, no_such_file, unknown
from noisyrec.files import hash_of

_KEYS = [*RUN, "fold"]
# The version of a study's files. New tables and columns leave it as it is.
FORMAT_VERSION = 1


def load(folder: str | os.PathLike[str]) -> "Results":
    """Open a study's results, as this release or an earlier one stored them.

    Args:
        folder: The study's folder, `results/<study>`.

    Returns:
        Its tables, and the means to read each run's files.

    Example:
        >>> results = noisyrec.load("results/example")
        >>> results.privacy["user_epsilon"].tolist()
        [1.0]
        >>> list(results.lists(epsilon=1))
        ['user', 'item', 'rank', 'score']
    """
    return Results(Path(folder).expanduser().absolute())


class Results:
    """A study's results, which `noisyrec.load` opens.

    Each stored table is an attribute, such as `summary` or `contrasts`, and is read when it is
    asked for. `tables` lists their names, and `provenance` says how they were made.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not folder.is_dir():
            raise UserError(no_such_file(folder))
        try:
            self.provenance: dict[str, Any] = json.loads((folder / "provenance.json").read_bytes())
        except (FileNotFoundError, ValueError):
            raise UserError(
                f"{folder} holds no finished study. Name results/<study>, or run the study."
            ) from None
        if self.provenance["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} was written by a later release. Upgrade noisyrec.")

    @property
    def tables(self) -> list[str]:
        return sorted(file.stem for file in self.folder.glob("*.parquet"))

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name == "folder":
            raise AttributeError(name)
        if name == "contrasts" and name not in self.tables:
            raise AttributeError(
                f"{self.folder} has no contrasts. Run the study again to add them."
            )
        if name not in self.tables:
            raise AttributeError(unknown("table", name, self.tables))
        if json.loads((self.folder / "provenance.json").read_bytes()) != self.provenance:
            raise UserError(f"{self.folder} has been computed again. Load it again.")
        return pd.read_parquet(self.folder / f"{name}.parquet")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"<Results of {self.folder}: {', '.join(self.tables)}>"

    def lists(self, **keys: Any) -> pd.DataFrame:
        """Read one run's lists.

        Args:
            keys: Enough of the columns of `runs`, from `dataset` to `fold`, to name one run.

        Returns:
            `user, item, rank, score`. Several folds come together, with a column `fold`.

        Example:
            >>> noisyrec.load("results/example").lists(epsilon=1)["rank"].min().item()
            1
        """
        return self._file("recommendations", keys)

    def split(self, **keys: Any) -> pd.DataFrame:
        """Read the split that one run was trained and tested on.

        Args:
            keys: Enough of the columns of `runs` to name one split, as for `lists`.

        Returns:
            `user, item, part, value`, for every row that preprocessing kept.

        Example:
            >>> "test" in set(noisyrec.load("results/example").split()["part"])
            True
        """
        return self._file("split", keys)

    def training_data(self, **keys: Any) -> pd.DataFrame:
        """Read the rows that one run's model was trained on, after its mechanism changed them.

        Args:
            keys: Enough of the columns of `runs` to name one run, as for `lists`.

        Returns:
            `user, item`.

        Example:
            >>> list(noisyrec.load("results/example").training_data(epsilon=1))
            ['user', 'item']
        """
        return self._file("training_data", keys)

    def _file(self, column: str, keys: dict[str, Any]) -> pd.DataFrame:
        runs = self.runs
        for key, value in keys.items():
            if key not in _KEYS:
                raise UserError(unknown("key", key, _KEYS))
            if not (matches := runs[key] == value).any():
                known = ", ".join(map(repr, runs[key].drop_duplicates().tolist()))
                raise UserError(f"no such run has {key}={value!r}. There are {known}.")
            runs = runs[matches]
        # The plain lists, unless a re-ranker is asked for.
        runs = runs[runs["reranker"] == "none"] if (runs["reranker"] == "none").any() else runs
        files = runs.drop_duplicates(column)
        if files["fold"].duplicated().any():
            open_keys = ", ".join(key for key in RUN if files[key].nunique() > 1)
            raise UserError(f"several runs have these keys. Add {open_keys}.")
        tables = [self._cached(path) for path in files[column]]
        if len(tables) == 1:
            return tables[0]
        by_fold = (
            table.assign(fold=fold) for table, fold in zip(tables, files["fold"], strict=True)
        )
        return pd.concat(by_fold, ignore_index=True)

    def _cached(self, stored: str) -> pd.DataFrame:
        """Read a run's file from the cache beside the study, unless it has changed since."""
        file = self.folder.parent.joinpath(*Path(stored).parts[1:])
        if not file.exists():
            file = self.folder.resolve().parent.joinpath(*Path(stored).parts[1:])
        if not file.exists():
            raise UserError(f"{file} is gone. Keep _cache/ beside the study, or run it again.")
        expected = self.provenance.get("step_results", {}).get(str(Path(stored).parent))
        recipe = file.with_name("recipe.json")
        made = json.loads(recipe.read_bytes()) if expected and recipe.exists() else {}
        if made.get("result", expected) != expected:
            raise UserError(f"{file} is newer than the study's tables. Run the study again.")
        if (written := made.get("files", {}).get(stored)) and hash_of(file) != written:
            raise UserError(f"{file} has changed since it was made. Run the study again.")
        return pd.read_parquet(file)
