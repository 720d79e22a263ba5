"""From the public columns of an items file to one vector for each item."""

import ast
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from noisyrec.data.reading.numbers import is_ambiguous, parse_numbers
from noisyrec.errors import UserError, unknown

# A number becomes this many overlapping bumps along its quantiles.
BUMPS = 10
# Chinese, Japanese, Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+)"
)


def encode(table: pd.DataFrame, kinds: Mapping[str, str]) -> csr_array:
    """A row of norm 1 for each row of `table`, or of norm 0 if its cells are all empty.

    `table` is indexed by item id and holds texts. Each column in `kinds` weighs the same.
    """
    blocks = [csr_array((len(table), 0))]
    for column, kind in kinds.items():
        if column not in table:
            raise UserError(unknown("column", column, list(table.columns)))
        if kind not in _ENCODERS:
            raise UserError(f"{column!r} has an {unknown('kind', kind, KINDS)}")
        cells = table[column].fillna("").str.strip()
        if (cells != "").any():
            blocks.append(_at_norm_1(csr_array(_ENCODERS[kind](cells))))
    features = _at_norm_1(hstack(blocks, format="csr")).astype(np.float32)
    features.eliminate_zeros()
    features.sort_indices()
    return features


def _at_norm_1(block: csr_array) -> csr_array:
    from sklearn.preprocessing import normalize

    return csr_array(normalize(block, copy=False)) if block.nnz else block


def _tf_idf(cells: pd.Series, terms_of: Callable[[str], list[str]]) -> csr_array:
    from sklearn.feature_extraction.text import TfidfVectorizer

    if not any(map(terms_of, cells)):
        return csr_array((len(cells), 0))
    return TfidfVectorizer(analyzer=terms_of, sublinear_tf=True).fit_transform(cells)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@cache
def _word() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which are the vowels of Hindi and many others.
    marks = (chr(code) for code in range(0x10000) if unicodedata.category(chr(code))[0] == "M")
    return re.compile(rf"[\w{''.join(marks)}]+")


def _words(text: str) -> list[str]:
    """In a script without spaces, each two neighbouring characters count as a word."""
    pieces = _UNSPACED.split(_folded(text))
    words = _word().findall(" ".join(pieces[::2]))
    for run in pieces[1::2]:
        words += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return words


def _tags(text: str) -> list[str]:
    tags = (_folded(tag).strip() for tag in _listed(text))
    return sorted(set(tags) - {""})


def _listed(text: str) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        # NumPy prints no commas, and Python would join the texts into one.
        with suppress(ValueError, SyntaxError, TypeError):
            return _flat(ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1, \2", text)))
        return [tag.strip(" '\"") for tag in re.split("[|;,]", text[1:-1])]
    return re.split("[|;,]", text)


def _flat(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [tag for part in value for tag in _flat(part)]
    return [] if value is None else [str(value)]


def _category(text: str) -> list[str]:
    return [_folded(text)] if text else []


def _numbers(cells: pd.Series) -> np.ndarray:
    """Only their order counts, so the unit and outliers do not."""
    given = (cells != "").to_numpy()
    values = _parsed(cells[given])
    if np.isnan(values).any():
        at = np.isnan(values).argmax()
        text = cells[given].iloc[at]
        fix = "Its mark could group thousands" if is_ambiguous(text) else "That is no number"
        raise UserError(
            f"item {cells[given].index[at]!r} has the {cells.name} {text!r}. {fix}. Write a plain "
            f"number, such as 1234.5, leave the cell empty, or make {cells.name!r} a `category`."
        )
    quantiles = (pd.Series(values).rank().to_numpy() - 0.5) / len(values)
    distances = np.subtract.outer(quantiles * (BUMPS - 1), np.arange(BUMPS))
    bumps = np.zeros((len(cells), BUMPS))
    bumps[given] = np.exp(-(distances**2) / 2) * (np.abs(distances) < 3)
    return bumps


def _parsed(texts: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(texts)
    return parse_numbers(distinct.tolist(), None, large=False)[codes]


def _vector(text: str) -> np.ndarray | None:
    """None unless it holds finite numbers only."""
    try:
        values = np.array(text.strip("[](){}").replace(",", " ").split(), np.float64)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _vectors(cells: pd.Series) -> np.ndarray:
    block, first = np.zeros((len(cells), 0), np.float32), None
    for at, (item, text) in enumerate(cells.items()):
        values = _vector(text)
        if values is None:
            raise UserError(
                f"item {item!r} has the {cells.name} {text[:60]!r}. Write finite numbers, "
                "separated by spaces or commas, or leave the cell empty."
            )
        if not len(values):
            continue
        if not block.shape[1]:
            block, first = np.zeros((len(cells), len(values)), np.float32), item
        if len(values) != block.shape[1]:
            raise UserError(
                f"item {item!r} has {len(values)} numbers in {cells.name!r}, and item {first!r} "
                f"has {block.shape[1]}. Give all the same length, or leave the cell empty."
            )
        # Scaled first, so that no square overflows.
        block[at] = values / (np.abs(values).max() or 1)
    return block


_ENCODERS: dict[str, Callable[[pd.Series], csr_array | np.ndarray]] = {
    "text": lambda cells: _tf_idf(cells, _words),
    "tags": lambda cells: _tf_idf(cells, _tags),
    "category": lambda cells: _tf_idf(cells, _category),
    "number": _numbers,
    "vector": _vectors,
}
KINDS = tuple(_ENCODERS)

# Words in a column's name. These follow from what users did, so they are not public.
_FROM_USERS = frozenset(
    "avg average bestseller bought buyer cart click comment conversion count ctr download "
    "favorite favourite follower helpful hit impression like listen listener n num order play "
    "playcount popular popularity purchase rank ranking rated rating related revenue review sale "
    "salesrank score sell sold star stock total trending user view viewed visit "
    "vote wishlist".split()
)
_IDENTIFIERS = frozenset(
    "asin barcode doi ean gtin guid href image img isbn link photo sku slug thumbnail upc uri url "
    "uuid".split()
)
_ADDRESS = r"(?i)\W*(https?://|www\.)|\S+\.(jpe?g|png|gif|webp|html?)$"
SAMPLED_CELLS = 2_000


def suggest(table: pd.DataFrame) -> dict[str, str]:
    """The kind of each column that looks public, and that could tell which items are alike."""
    kinds = {column: _suggested(str(column), table[column]) for column in table}
    return {column: kind for column, kind in kinds.items() if kind}


def _suggested(name: str, cells: pd.Series) -> str | None:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if {*words, *(word.removesuffix("s") for word in words)} & (_FROM_USERS | _IDENTIFIERS):
        return None
    cells = cells.fillna("").str.strip()
    cells = cells[cells != ""]
    distinct = cells.nunique()
    sample = cells.iloc[:: len(cells) // SAMPLED_CELLS + 1]
    if distinct < 2 or sample.str.match(_ADDRESS).mean() > 0.5:
        return None
    repeats = distinct <= 0.8 * len(cells)
    if words[-1:] in (["id"], ["key"], ["code"], ["index"], ["unnamed"]):
        return "category" if repeats else None
    unread = np.isnan(_parsed(cells))
    if not unread.any():
        is_row_number = cells.str.isdigit().all() and not repeats and len(cells) > 200
        return None if is_row_number else "number"
    if unread.mean() < 0.1:
        return None  # Numbers with stray texts, which `encode` would refuse.
    if _are_vectors(sample):
        return "vector"
    return _kind_of_words(sample, repeats)


def _are_vectors(sample: pd.Series) -> bool:
    sizes = {0 if values is None else len(values) for values in map(_vector, sample)}
    return len(sizes) == 1 and min(sizes) > 1 and sample.str.contains(".", regex=False).any()


def _kind_of_words(sample: pd.Series, repeats: bool) -> str | None:
    tags = sample.map(_tags).explode().dropna()
    if len(tags) > 1.1 * len(sample) and tags.nunique() <= 0.6 * len(tags):
        return "tags"
    words = sample.map(_words)
    if repeats and words.map(len).mean() <= 5:
        return "category"
    # Ids and dates have no spaces.
    spaced = sample.str.contains(r"[^\W\d]\s|\s[^\W\d]") | sample.map(_UNSPACED.search).notna()
    return "text" if spaced.mean() > 0.2 else None
