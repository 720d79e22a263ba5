"""Something that a study's reader should know, with the keys of what it is about."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Notice:
    """A row of notices.parquet. It holds for every value of a key that is None."""

    text: str
    dataset: str | None = None
    protocol: str | None = None
    model: str | None = None
    mechanism: str | None = None
    epsilon: float | None = None
    reranker: str | None = None
    reranker_weight: float | None = None

    def is_about(self, keys: object) -> bool:
        """`keys` has a cell's keys as attributes."""
        own = ((getattr(self, key.name), key.name) for key in fields(self)[1:])
        return all(value is None or value == getattr(keys, name) for value, name in own)

    def __str__(self) -> str:
        """The text of a notice about one model leaves it to this to name the setting."""
        if self.model is None:
            return self.text
        privacy = "without DP"
        if self.mechanism != "none":
            privacy = f"under {self.mechanism} at epsilon {self.epsilon:g}"
        return f"{self.model} on {self.dataset} ({self.protocol}), {privacy}: {self.text}"
