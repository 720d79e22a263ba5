"""RecBole 1.2.0's config and datasets, built from our matrices, with every workaround it needs."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset
from scipy.sparse import csr_array, dok_matrix

from noisyrec.data.matrix import pairs, positions
from noisyrec.errors import UserError
from noisyrec.models.recbole.settings import SEQUENTIAL
from noisyrec.serving.histories import Histories

DATASET = "rows"
# These train on batches of users; RecBole would still build a negative sampler for them.
WITHOUT_NEGATIVES = {
    *("CDAE", "DiffRec", "ENMF", "LDiffRec", "MacridVAE", "MultiDAE", "MultiVAE", "RecVAE"),
    *("ADMMSLIM", "EASE", "ItemKNN", "NCEPLRec", "Random", "SLIMElastic"),
}


# The graph models call this private method, which SciPy removed.
dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)
# RecBole calls many things that torch, pandas and SciPy have deprecated.
warnings.filterwarnings("ignore", module=r"recbole\.")
# It warns on the root logger, whose level would also silence our own loggers.
logging.getLogger().addFilter(lambda record: record.levelno >= logging.ERROR)


class PlainConfig(Config):
    """RecBole's config, without what it would take from, or do to, the process around it."""

    def compatibility_settings(self) -> None:
        """Restore the two aliases that the models need. The original fails under NumPy 2."""
        np.float, np.int = float, int  # type: ignore[attr-defined]

    def _load_cmd_line(self) -> dict[str, Any]:
        """Ignore sys.argv, from which the original takes settings."""
        return {}

    def _convert_config_dict(self, values: dict[str, Any]) -> dict[str, Any]:
        """Keep the values as they are. The original passes every text to eval."""
        return values

    def _init_device(self) -> None:
        """Keep the scheduler's choice of card. The original overwrites CUDA_VISIBLE_DEVICES."""
        self.final_config_dict |= {"single_spec": True, "local_rank": 0}


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Work in a temporary folder, since RecBole reads and writes files wherever it runs."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        yield


def configure(name: str, settings: Mapping[str, Any], device: torch.device, seed: int) -> Config:
    fixed: dict[str, Any] = {
        "device": device,
        "use_gpu": device.type == "cuda",
        "seed": seed,
        "data_path": ".",
        "load_col": {"inter": ["user_id", "item_id"]},
        "show_progress": False,
    }
    if name in SEQUENTIAL:
        fixed["load_col"] = {"inter": ["user_id", "item_id", "timestamp"]}
    if name in WITHOUT_NEGATIVES or settings.get("loss_type") == "CE":
        fixed["train_neg_sample_args"] = None
    return PlainConfig(name, DATASET, config_dict={**settings, **fixed})


def datasets(config: Config, *parts: csr_array) -> list[Any]:
    """Make a RecBole dataset of each matrix, in which our number n is n + 1: its 0 is the padding.

    RecBole sees numbers only, since it would read the id `NA` as missing. It numbers ids as it
    meets them, so a first file that is then dropped lists them all in order.
    """
    files = {"ids": _all_ids(parts[0].shape)}
    files |= {f"part{at}": pairs(part) for at, part in enumerate(parts)}
    config["benchmark_filename"] = list(files)
    with scratch_folder():
        for name, columns in files.items():
            _write(f"{name}.inter", np.column_stack(columns))
        return create_dataset(config).build()[1:]


def in_order(histories: Histories, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the events' users and items, first to last. The seed orders those of equal age."""
    users, items, ages = histories.events()
    shuffled = np.random.default_rng(seed).random(histories.shape[1])[items]
    order = np.lexsort((shuffled, -ages, users))
    return users[order], items[order]


def sequence_dataset(config: Config, histories: Histories) -> Any:
    """Make RecBole's dataset of every prefix of each user's events."""
    users, items = in_order(histories, config["seed"])
    if np.bincount(users).max() < 2:
        raise UserError("no user has two training rows, so there is no next item to learn.")
    ids = np.column_stack(_all_ids(histories.shape))
    events = np.column_stack([users, items, positions(users)])
    with scratch_folder():
        _write("inter", np.vstack([np.pad(ids, [(0, 0), (0, 1)]), events]))
        dataset = create_dataset(config)
    dataset.inter_feat = dataset.inter_feat.iloc[len(ids) :].reset_index(drop=True)
    dataset._change_feat_format()
    return dataset


def _all_ids(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    steps = np.arange(max(shape))
    return np.minimum(steps, shape[0] - 1), np.minimum(steps, shape[1] - 1)


def _write(suffix: str, table: np.ndarray) -> None:
    Path(DATASET).mkdir(exist_ok=True)
    header = "\t".join(["user_id:token", "item_id:token", "timestamp:float"][: table.shape[1]])
    np.savetxt(f"{DATASET}/{DATASET}.{suffix}", table, "%d", "\t", header=header, comments="")
