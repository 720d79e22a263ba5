"""Fetch a built-in dataset, and keep nothing but the whole file."""

import ssl
from collections.abc import Sequence
from pathlib import Path

import pooch
import requests

from noisyrec.errors import UserError

RETRIES = 3
STALL_SECONDS = 30
# Zenodo has refused the default one of requests.
HEADERS = {"User-Agent": "noisyrec (a research tool that fetches each dataset once)"}


def download(
    url: str, checksum: str | None, *, target: Path, names: Sequence[str], folder: Path
) -> None:
    """Fetch `url` into `folder`, from where the caller moves it to `target`."""
    target, name = target.absolute(), target.name
    if checksum is None:
        raise UserError(
            f"this dataset has no direct address. Fetch it from {url} and put {', '.join(names)} "
            f"in {target.parent}, or name your copy as the dataset's `path` under `sources`."
        )
    pooch.get_logger().setLevel("WARNING")
    files = pooch.Pooch(folder, "", {name: checksum}, {name: url}, retry_if_failed=RETRIES)
    try:
        files.fetch(name, downloader=_fetch)
    except (ValueError, requests.RequestException) as error:
        raise UserError(
            f"the download failed {RETRIES + 1} times: {_cause(error)}. Fetch {url} and put it at "
            f"{target}. Or, under `sources`, give the dataset the `path` of your copy, the `url` "
            "of a mirror, or the `checksum` of another file that you trust."
        ) from None


def _fetch(url: str, file: str, files: pooch.Pooch) -> None:
    Path(file).unlink()  # Only its owner could read the empty file that pooch has made.
    pooch.HTTPDownloader(chunk_size=2**16, headers=HEADERS, timeout=STALL_SECONDS)(url, file, files)
    with Path(file).open("rb") as fetched:
        if fetched.read(1024).lstrip().startswith(b"<"):  # As from a login or a moved address.
            raise ValueError("the server sent a web page, not the data")


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke before the end of the file"
    if not isinstance(error, requests.RequestException):
        return str(error).partition(". ")[0]
    # Each layer wraps the one below, and the lowest says it best: "Connection refused".
    lowest: BaseException = error
    while lowest.__context__:
        lowest = lowest.__context__
    if isinstance(lowest, TimeoutError):
        return f"the server sent nothing for {STALL_SECONDS} s"
    if isinstance(lowest, ssl.SSLCertVerificationError):
        return f"the server's certificate is not trusted ({lowest.verify_message})"
    return f"no connection ({getattr(lowest, 'strerror', None) or lowest})"
