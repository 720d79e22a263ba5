"""What a model or a mechanism expects to need, on one thread."""

from dataclasses import dataclass

# Of one core, with a margin.
FLOPS = 3e10


@dataclass(frozen=True)
class DataSize:
    """Counts the users, items, rows and test users of a split."""

    users: int = 0
    items: int = 0
    rows: int = 0
    test_users: int = 0


@dataclass(frozen=True)
class Cost:
    """Estimates what a model or a mechanism needs on one thread, beyond what any step needs.

    Args:
        megabytes: The most memory that it holds at once.
        seconds: The time that it takes.
        reason: What takes the memory. With a reason, a job past `memory_gb` is refused.
        remedy: What the refusal tells the user to change.

    Example:
        >>> noisyrec.Cost(megabytes=800, reason="it holds a dense matrix").seconds
        0
    """

    megabytes: float = 0
    seconds: float = 0
    reason: str = ""
    remedy: str = ""
