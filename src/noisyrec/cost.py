"""What a model or a mechanism expects to need, on one thread."""

from dataclasses import dataclass

# Of one core, with a margin.
FLOPS = 3e10


@dataclass(frozen=True)
class DataSize:
    users: int = 0
    items: int = 0
    rows: int = 0
    test_users: int = 0


@dataclass(frozen=True)
class Cost:
    """Beyond what any step needs. With a `reason`, a job past `memory_gb` is refused."""

    megabytes: float = 0
    seconds: float = 0
    # What takes the memory, and how to need less.
    reason: str = ""
    remedy: str = ""
