"""Fetching a built-in dataset."""

from collections.abc import Sequence
from pathlib import Path

import pooch

from noisyrec.errors import UserError


def download(
    url: str,
    checksum: str | None,
    *,
    doubtful: bool,
    target: Path,
    names: Sequence[str],
    folder: Path,
) -> None:
    """Fetch `url` into `folder`, from where the caller moves it to `target`."""
    target = target.absolute()
    otherwise = "or name your copy under `sources`."
    if checksum is None:
        raise UserError(
            f"this dataset has no direct address. Fetch it from {url} and put "
            f"{', '.join(names)} in {target.parent}, {otherwise}"
        )
    pooch.get_logger().setLevel("WARNING")
    try:
        # A doubtful checksum is compared when the file is read.
        pooch.retrieve(url, None if doubtful else checksum, target.name, folder, progressbar=True)
    except (OSError, ValueError) as error:
        # pooch raises ValueError for a wrong checksum.
        cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
        raise UserError(
            f"the download failed ({cause}). Fetch {url} and put it at {target}, {otherwise}"
        ) from None
