import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from noisyrec.data.items.features import KINDS, Encoding, encode
from noisyrec.data.items.suggestions import suggest
from noisyrec.errors import UserError


def table(**columns):
    found = pd.DataFrame(columns, dtype=str)
    return found.set_axis([f"sku-{at}" for at in range(len(found))])


def alike(kind, cells):
    features = encode(table(column=cells), {"column": kind})
    return (features @ features.T).toarray()


def test_rows_have_norm_1_or_0_and_each_column_weighs_the_same():
    items = table(title=["a long title of words", "other", "", " "], brand=["x", "x", "y", ""])
    features = encode(items, {"title": "text", "brand": "category"})
    assert (features.dtype, features.format) == (np.float32, "csr")
    cosines = (features @ features.T).toarray()
    np.testing.assert_allclose(cosines.diagonal(), [1, 1, 1, 0], atol=1e-6)
    assert cosines[0, 1] == pytest.approx(0.5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cells", [["", ""], []])
def test_an_empty_column_adds_nothing(kind, cells):
    assert encode(table(column=cells), {"column": kind}).shape == (len(cells), 0)


@pytest.mark.parametrize(("kind", "cell"), [("text", "?!"), ("tags", "[]"), ("vector", "[0, 0]")])
def test_cells_that_say_nothing_give_rows_of_norm_0(kind, cell):
    assert not alike(kind, [cell, cell]).any()


@pytest.mark.parametrize(
    "cells",
    [
        ["Red wine", "RED, shoes", "green tea"],
        ["красное вино", "Красное платье", "чай"],
        ["红葡萄酒", "白葡萄汁", "绿茶"],
        ["किताब नई", "किताब पुरानी", "कुतुब"],
        ["ไวน์แดง", "ไวน์ขาว", "ผลส้ม"],
    ],
)
def test_texts_in_any_script_are_alike_if_they_share_a_word(cells):
    cosines = alike("text", cells)
    assert 0 == cosines[0, 2] < cosines[0, 1] < 1


@pytest.mark.parametrize(
    "cell",
    [
        "sci fi;Drama",
        "Drama, Sci Fi, Drama",
        '["Sci Fi", "Drama"]',
        "['Sci Fi' 'Drama']",
        "[['Sci Fi'], ['Drama']]",
        "[Sci Fi, Drama]",
        '{"Sci Fi",Drama,NULL}',
        "[{'id': 1, 'name': 'Sci Fi'}, {'id': 2, 'name': 'Drama'}]",
        *(f"Sci Fi{mark}Drama" for mark in "\u3001\uff0c\uff1b\u060c"),
    ],
)
def test_tags_are_the_same_however_they_are_listed(cell):
    assert alike("tags", ["Sci Fi|Drama", cell, "Sci"])[0] == pytest.approx([1, 1, 0])


def test_a_listed_tag_and_a_category_keep_their_commas():
    assert alike("tags", ['["Bath, Body"]', "Bath"])[0, 1] == 0
    assert alike("category", ["Smith, Inc", "Jones, Inc", "smith, inc"])[0].tolist() == [1, 0, 1]


def test_numbers_are_alike_by_their_order():
    cosines = alike("number", [*map(str, range(1, 20)), "1e9", "", "1.0"])[0]
    assert (np.diff(cosines[:10]) < 0).all()
    assert cosines[19:] == pytest.approx([0, 0, 1])


@pytest.mark.parametrize(
    "prices",
    [
        ["$9.50", "$21.71", "$1,299.00", "$1,300.00 - $1,400.00"],
        ["9.50 USD", "21.71 USD", "1299 USD", "1300 USD"],
        ["1 min", "90 mins", "120min", "\uff12\uff10\uff10"],
        ["Free", "21,71 €", "1.299 €", "1.300,50 €"],
    ],
)
def test_prices_are_numbers(prices):
    assert alike("number", prices) == pytest.approx(alike("number", ["1", "2", "3", "4"]))


@pytest.mark.parametrize("kind", KINDS)
def test_stand_ins_for_no_value_make_nothing_alike(kind):
    cells = ["\\N", "NULL", "None", "NA", "NaN", "nan", "(no genres listed)"] * 2
    assert np.flatnonzero(alike(kind, [*cells, "1"])).tolist() == [15 * 15 - 1]


@pytest.mark.parametrize(
    "cell",
    [
        '<div class="rte"><p style="margin: 0">copper&nbsp;<b>k</b>ettle</p></div>',
        "<style>p {color: red}</style>copper<br/>kettle<!-- note -->",
        "&lt;p&gt;copper &amp; kettle&lt;/p&gt;",
        '["<p>copper</p>", "\\nkettle"]',
        "<copper> kettle",
    ],
)
def test_html_gives_its_visible_text(cell):
    assert alike("text", ["copper kettle", cell])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("kind", ["category", "tags"])
def test_a_path_counts_at_each_level(kind):
    cosines = alike(kind, ["A > B > C", "a>b>c", "A > B > D", "A > E > C", "F > B > C"])[0]
    assert cosines[1] == pytest.approx(1)
    assert 1 > cosines[2] > cosines[3] > cosines[4] == 0


def test_text_is_weighted_as_by_scikit_learn():
    from sklearn.feature_extraction.text import TfidfVectorizer

    cells = ["red red wine", "red shoes", "", "green tea and green wine"]
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(cells).toarray()
    found = encode(table(title=cells), {"title": "text"}).toarray()
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_stored_encoding_places_new_items_among_the_old():
    old = table(title=["red wine", "tea", "red tea"], none=[""] * 3, price=["1,5", "2", "3.000"])
    kinds = {"title": "text", "none": "tags", "price": "number"}
    encoding = Encoding(json.loads(json.dumps(Encoding.fit(old, kinds).parts)))
    assert [column[2:] for column in encoding.columns] == [(0, 3), (3, 3), (3, 13)]
    new = table(title=["unheard red tea", "unheard"], none=["x", ""], price=["4.000", ""])
    features = encoding.encode(new).toarray()
    assert features[0] == pytest.approx(encode(old, kinds).toarray()[2])
    assert not features[1].any()


def test_vectors_keep_their_cosines():
    cells = ["3 4", "[4, 3]", "( -3e200,-4e200 )", "", "[]"]
    assert alike("vector", cells)[0] == pytest.approx([1, 0.96, -1, 0, 0])


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("number", ["1", "big"], "item 'sku-1' has the size 'big'.*leave the cell empty"),
        ("number", ["", "inf"], "item 'sku-1' has the size 'inf'"),
        ("number", ["1 kg", "2 kg", "500 g"], "'500 g'. Others have another unit"),
        ("number", ["1,234", "5"], "item 'sku-0'.*could group thousands"),
        ("vector", ["1 2", "1 nan"], "item 'sku-1' has the size '1 nan'. Write finite numbers"),
        ("vector", ["1 2", "[1 ... 2]"], "item 'sku-1' has the size"),
        (
            "vector",
            ["", "1 2", "1 2 3"],
            "'sku-2' has 3 numbers in 'size', and the first item has 2",
        ),
        ("tag", ["a"], "'size' has an unknown kind 'tag'. Did you mean 'tags'"),
    ],
)
def test_a_bad_cell_is_refused_with_its_place(kind, cells, message):
    with pytest.raises(UserError, match=message):
        encode(table(size=cells), {"size": kind})


def test_it_suggests_public_columns_only():
    at = np.arange(300)
    public = {
        "title": ("text", [f"The {n % 7} tale of {n}" for n in at]),
        "名前": ("text", [f"葡萄酒{n}" for n in at]),
        "genres": ("tags", [f"g{n % 5}|h{n % 3}" for n in at]),
        "brand": ("category", [f"Maker {n % 9}" for n in at]),
        "country": ("category", [f"c{n % 4}" for n in at]),
        "author_id": ("category", at % 40),
        "year": ("number", 1950 + at % 50),
        "price": ("number", at * 1.25),
    }
    others = {
        "movieId": at,
        "line": at,
        "embedding": [f"[{n / 7}, 0.5, -1]" for n in at],
        "handle": [f"a{n}f" for n in at],
        "poster": [f"https://example.org/{n % 9}" for n in at],
        "constant": ["x"] * 300,
        "empty": [""] * 300,
        "weight": ["heavy", *(at[1:] % 9)],
    }
    counted = "avg_rating numReviews salesRank vote_count Popularity units_sold views".split()
    counted += [
        "members",
        "Peak CCU",
        "ventas",
        "销量",
        "also_buy",
        "top_seller",
        "user tags",
        "x7",
    ]
    items = table(
        **{name: cells for name, (_, cells) in public.items()},
        **others,
        **dict.fromkeys(counted, at % 5),
    )
    assert suggest(items) == {name: kind for name, (kind, _) in public.items()}
    assert encode(items, suggest(items)).shape[0] == 300


@pytest.mark.slow
def test_planning_imports_nothing_heavy_and_scoring_only_numpy_and_scipy():
    code = (
        "import sys, noisyrec.serving.hybrid;"
        "assert not {'pandas', 'pydantic'} & set(sys.modules);"
        "import noisyrec.data.items.features, noisyrec.models.content;"
        "import noisyrec.models.hybrid.plain;"
        "assert not {'torch', 'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
