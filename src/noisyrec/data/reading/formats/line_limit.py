"""The limit on a line's length. It is checked on bytes, before anything holds a whole line."""

from collections.abc import Iterable, Iterator

from noisyrec.errors import UserError

MAX_LINE_MEGABYTES = 16
MAX_LINE_BYTES = MAX_LINE_MEGABYTES * 10**6


def with_short_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same chunks, each of which has to be shorter than the limit."""
    line, length = 1, 0
    for chunk in chunks:
        end = b"\n" if b"\n" in chunk else b"\r"
        first = chunk.find(end)
        length += len(chunk) if first < 0 else first
        if length > MAX_LINE_BYTES:
            raise UserError(
                f"line {line:,} is longer than the limit of {MAX_LINE_MEGABYTES} MB. "
                "Write each row on a line of its own, and leave out any column that is so long."
            )
        if first >= 0:
            line, length = line + chunk.count(end), len(chunk) - chunk.rfind(end) - 1
        yield chunk
