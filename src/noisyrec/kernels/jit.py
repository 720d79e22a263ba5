"""Compiling a CPU kernel once per version of the code and kind of CPU."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function at its first call, and keep the code in the first folder that allows."""
    # Reordering sums is allowed; assuming that there is no NaN or infinity is not.
    flags = {"contract", "reassoc", "nsz"}
    jit = partial(numba.njit, function, nogil=True, fastmath=flags, error_model="numpy")
    chosen = numba.config.CACHE_DIR
    try:
        for root in _roots(chosen):
            folder = root / f"numba-{_version()}"
            numba.config.CACHE_DIR = str(folder)
            # Where it cannot write, numba moves on to folders of its own, or raises this.
            with suppress(RuntimeError):
                compiled = jit(cache=True)
                if Path(compiled.stats.cache_path).is_relative_to(folder):
                    return compiled
    finally:
        numba.config.CACHE_DIR = chosen
    _warn_once()
    return jit()


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it, which saves counting array references."""
    return numba.njit(function, inline="always")


def _roots(chosen: str) -> list[Path]:
    """List the folders that may hold compiled code. /tmp is not one, as others can write there."""
    roots = [Path(chosen).absolute()] if chosen else []
    roots.append(_HERE / "__pycache__")
    with suppress(RuntimeError):  # A container's user may have no home.
        roots.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "noisyrec"))
    return roots


@cache
def _version() -> str:
    """Hash the kernels' files, since numba would serve code that was built from an older simd.py.

    It also numbers a kernel's builds without a lock, so two kinds of CPU can take the same number.
    """
    made_from = [
        *(path.read_bytes() for path in sorted(_HERE.glob("*.py"))),
        *(numba.__version__, llvmlite.__version__),
        *(numba.config.CPU_NAME, llvmlite.binding.get_host_cpu_name()),
        *(numba.config.CPU_FEATURES, llvmlite.binding.get_host_cpu_features().flatten()),
    ]
    return hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]


@cache
def _warn_once() -> None:
    log.warning(
        "no folder for compiled kernels can be written, so each job compiles them again. "
        "Set NUMBA_CACHE_DIR to one."
    )
