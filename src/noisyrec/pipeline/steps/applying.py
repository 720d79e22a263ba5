"""A mechanism on rows, with the parameters of one setting."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from noisyrec.data.index import read_table
from noisyrec.data.splits.split import Split
from noisyrec.errors import UserError, unknown
from noisyrec.loading import load
from noisyrec.pipeline.specs.privacy import RowMechanism
from noisyrec.privacy.mechanisms.mechanism import perturbed


@dataclass(frozen=True)
class Perturbation:
    spec: RowMechanism
    # For a mechanism that asks for them, by user.
    groups: np.ndarray | None

    @classmethod
    def on(cls, data: Split, spec: RowMechanism) -> "Perturbation":
        if not spec.groups:
            return cls(spec, None)
        table, name = read_table(Path(spec.groups.attributes) / "groups.parquet"), spec.groups.name
        known = [column for column in table.column_names if not column.startswith("__index")]
        if name not in known:
            raise UserError(f"`attribute`: {unknown('group attribute', name, known)}")
        values = pc.cast(table[name], "string").to_numpy()
        return cls(spec, values[data.takes_part])

    def __call__(
        self, rows: csr_array, users: np.ndarray, random: np.random.Generator
    ) -> csr_array:
        """`users` says which user of the split each row stands for."""
        parameters = dict(self.spec.privacy.parameters)
        if self.groups is not None:
            parameters["groups"] = self.groups[users]
        mechanism = partial(load(self.spec.code), **parameters)
        return perturbed(mechanism, rows, self.spec.privacy.epsilon, random)
