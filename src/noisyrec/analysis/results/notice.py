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
        """Say whether the notice holds for a cell, or for anything with a cell's attributes."""
        own = ((getattr(self, key.name), key.name) for key in fields(self)[1:])
        return all(value is None or value == getattr(keys, name) for value, name in own)

    def __str__(self) -> str:
        """Return the text, behind the setting's name if the notice is about one model."""
        if self.model is None:
            return self.text
        privacy = "without DP"
        if self.mechanism != "none":
            privacy = f"under {self.mechanism} at epsilon {self.epsilon:g}"
        return f"{self.model} on {self.dataset} ({self.protocol}), {privacy}: {self.text}"
