"""Which columns of an items file describe an item, and which may be made of what users did."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from noisyrec.data.items import terms
from noisyrec.data.items.features import numbers_in
from noisyrec.data.reading.columns import shown

# A column is taken only if its name has one of these words, and no word that is unknown.
_DESCRIBING = """
    title name subtitle headline description desc summary synopsis overview plot abstract body
    text bullet feature highlight genre subgenre category categories subcategory cat class type
    kind taxonomy breadcrumb department section aisle collection topic subject theme tag keyword
    brand manufacturer maker vendor seller store supplier provider publisher developer studio
    author writer artist album director actor cast composer designer series edition format
    platform language country origin city state region neighborhood year decade price msrp color
    colour size material fabric style pattern fit season gender flavor flavour ingredient cuisine
    condition runtime duration length width height page episode
    titel beschreibung bezeichnung kategorie warengruppe marke hersteller autor verlag preis farbe
    grosse jahr titre nom categorie marque auteur editeur prix couleur taille annee titulo nombre
    nome descripcion descricao categoria genero marca editorial precio preco cor talla ano titolo
    descrizione genere autore prezzo colore anno naam omschrijving merk prijs kleur nazwa opis
    kategoria marka cena название наименование описание категория жанр бренд автор цена цвет год
    名称 商品名称 标题 描述 类别 分类 类型 标签 品牌 作者 价格 颜色 年份 名前 商品名 タイトル 説明
    カテゴリ カテゴリー ジャンル タグ ブランド 著者 価格 제목 상품명 설명 카테고리 장르 브랜드 가격
    الاسم العنوان الوصف الفئة التصنيف الوسوم السعر
"""
_NEUTRAL = """
    item product prod article movie film book game app track song video job variant main primary
    secondary original short long full detail detailed display sub parent master base level l
    path tree list group of the de du del html plain en english id code no google g regular retail
    unit usd eur gbp release released publication published production min minute ms data info
    attribute produkt artikel produit producto produto
"""
_ID_WORDS = (["id"], ["key"], ["code"], ["no"], ["index"], ["unnamed"])
_ADDRESS = r"(?i)\W*(https?://|www\.)|\S+\.(jpe?g|png|gif|webp|html?)$"
# WooCommerce's `Type` says how a product is sold, and not what it is.
_SHOP_TYPES = r"(simple|variable|variation|grouped|external)\b"
_PROSE_NAME = re.compile("(?i)title|descri|body|summary|synopsis|overview|abstract|^name$")
_TAGS_NAME = re.compile("(?i)tag|genre|categories|keyword")
SAMPLED_CELLS = 2_000
# A catalogue may have hundreds of attributes that few items have.
LEAST_FILLED = 0.05
# The rank correlation with the items' numbers of rows from which a feature gets a warning.
CLOSE, ENOUGH_ITEMS = 0.7, 20


def _words_of(name: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", plain))


_DESCRIBING_WORDS, _NEUTRAL_WORDS = set(_words_of(_DESCRIBING)), set(_words_of(_NEUTRAL))
_KNOWN_NAME = re.compile(
    "(?:(?:{0}|{1})s? ?)*?(?:{0})s?(?: ?(?:{0}|{1})s?)*".format(
        "|".join(_DESCRIBING_WORDS), "|".join(_NEUTRAL_WORDS)
    )
)


def describes_an_item(name: str) -> bool:
    """Say whether a column's name is known to be that of a public fact, such as a title."""
    return len(name) < 50 and bool(_KNOWN_NAME.fullmatch(" ".join(_words_of(name))))


def suggest(table: pd.DataFrame) -> dict[str, str]:
    """Give the kind of each column that describes an item, and could tell which are alike."""
    filled = table.columns[(table != "").mean() >= LEAST_FILLED]
    kinds = {name: kind_of(table[name]) for name in filled if describes_an_item(str(name))}
    return {name: kind for name, kind in kinds.items() if kind}


def kind_of(column: pd.Series) -> str | None:
    """Say what kind of feature a column would be, or None if its cells would tell nothing."""
    cells = terms.without_placeholders(column)
    cells = cells[cells != ""]
    distinct, sample = cells.nunique(), cells.iloc[:: len(cells) // SAMPLED_CELLS + 1]
    if distinct < 2 or sample.str.match(_ADDRESS).mean() > 0.5:
        return None
    if sample.str.match(_SHOP_TYPES).all():
        return None
    repeats = distinct <= 0.8 * len(cells)
    if _words_of(str(column.name))[-1:] in _ID_WORDS:
        return "category" if repeats else None
    unread = np.isnan(numbers_in(cells)[0])
    if not unread.any():
        is_row_number = cells.str.isdigit().all() and not repeats and len(cells) > 200
        is_price = "price" in str(column.name).casefold()
        return None if is_row_number and not is_price else "number"
    if unread.mean() < 0.1:
        return None  # Numbers with stray texts, which `encode` would refuse.
    if _are_vectors(sample):
        return "vector"
    return _kind_of_words(str(column.name), sample, repeats)


def _are_vectors(sample: pd.Series) -> bool:
    sizes = {0 if values is None else len(values) for values in map(terms.vector, sample)}
    return len(sizes) == 1 and min(sizes) > 1 and sample.str.contains(".", regex=False).any()


def _kind_of_words(name: str, sample: pd.Series, repeats: bool) -> str | None:
    # Ids and dates have no spaces.
    unspaced = sample.map(terms.UNSPACED.search).notna()
    is_prose = (sample.str.contains(r"[^\W\d]\s|\s[^\W\d]") | unspaced).mean() > 0.2
    if is_prose and _PROSE_NAME.search(name):
        return "text"
    tags = sample.map(terms.listed_values).explode().dropna()
    are_few = tags.nunique() <= 0.6 * len(tags) or _TAGS_NAME.search(name)
    if len(tags) > 1.1 * len(sample) and are_few:
        return "tags"
    are_paths = tags.map(terms.BETWEEN_LEVELS.search).notna().mean() > 0.3
    if are_paths or (repeats and sample.map(terms.words).map(len).mean() <= 5):
        # A few cells with several values are enough, where the name says that they may be.
        has_lists = _TAGS_NAME.search(name) and len(tags) > len(sample) and not are_paths
        return "tags" if has_lists or sample.str.startswith("[").any() else "category"
    return "text" if is_prose else None


def popularity_warnings(
    table: pd.DataFrame, kinds: Mapping[str, str], sizes: pd.Series
) -> Iterator[str]:
    """Warn of each feature that follows `sizes`, the items' numbers of rows, closely."""
    for name, closeness in followers(table, kinds, sizes).items():
        yield (
            f"The feature {shown(name)} follows the items' numbers of rows closely (a correlation "
            f"of {closeness:.2f}). If it is made from what users did, it is not public and gets no "
            "noise: take it out of `features`."
        )


def followers(table: pd.DataFrame, kinds: Mapping[str, str], sizes: pd.Series) -> dict[str, float]:
    """Give the columns whose rank correlation with `sizes` is high, and that correlation."""
    found = {}
    for name, kind in kinds.items():
        cells = table[name][(table[name] != "") & table.index.isin(sizes.index)]
        ranks = sizes[cells.index].rank()
        if len(cells) >= ENOUGH_ITEMS and ranks.nunique() > 2:
            found[name] = _closeness(cells, kind, ranks)
    return {name: closeness for name, closeness in found.items() if closeness >= CLOSE}


def _closeness(cells: pd.Series, kind: str, ranks: pd.Series) -> float:
    if kind == "category" and 1 < (groups := cells.nunique()) <= len(cells) / 5:
        left = ((ranks - ranks.groupby(cells).transform("mean")) ** 2).sum() / (len(cells) - groups)
        return max(1 - left / ranks.var(), 0) ** 0.5
    if kind == "number":
        values = pd.Series(numbers_in(cells)[0], cells.index)
    elif kind == "tags":  # A list of what was bought with an item grows with its rows.
        values = cells.map(terms.listed_values).map(len)
    else:
        return 0
    return abs(values.rank().corr(ranks)) if values.nunique() > 1 else 0
