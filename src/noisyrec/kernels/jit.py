"""Compiling a CPU kernel once per version of the code."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_HERE = Path(__file__).parent
# numba checks only the kernel's own file, and would serve code built from an older simd.py.
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py"))))
_CACHE = _HERE / "__pycache__" / f"numba-{_VERSION.hexdigest()[:16]}"


def kernel(function: Callable[..., Any]) -> Any:
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        # Reordering sums is allowed; assuming that there is no NaN or infinity is not.
        flags = {"contract", "reassoc", "nsz"}
        return numba.njit(function, cache=True, nogil=True, fastmath=flags, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = others


def inlined(function: Callable[..., Any]) -> Any:
    """A helper for kernels. A real call would count references to each array that it is passed."""
    return numba.njit(function, inline="always")
