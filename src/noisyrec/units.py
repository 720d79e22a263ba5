"""Code that a job names as `module:attribute`."""

from importlib import import_module
from typing import Any


def load(reference: str) -> Any:
    module, _, attribute = reference.partition(":")
    return getattr(import_module(module), attribute)
