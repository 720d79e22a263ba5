"""Items files as shops and datasets really have them, from `init` to the features."""

import json
import re
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import inprocess
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import flags_in, init, read, refusal, strictly, triples, written, written_source

from noisyrec.data.items.features import PublicItems
from noisyrec.data.items.matching import mismatch

pytestmark = pytest.mark.usefixtures("folder")
N = np.arange(30)
IDS = [f"p{n}" for n in N]
ITEMS = pd.DataFrame(
    {"sku": IDS, "title": [f"a{n} b{n}" for n in N], "brand": [f"b{n % 5}" for n in N]}
)


def write_rows(ids, **more):
    """Item n has 3 + n rows."""
    rows = [(f"u{user}", at) for at in range(len(ids)) for user in range(3 + at)]
    users, places = map(list, zip(*rows, strict=True))
    columns = {name: np.array(cells)[places] for name, cells in ({"item": ids} | more).items()}
    pd.DataFrame({"user": users} | columns).to_csv("ratings.csv", index=False)


def started(items, ids=IDS, flags="", name="items.csv"):
    """What `init` prints, and the table that a release then reads by its config."""
    if ids is not None:
        write_rows(ids)
    if isinstance(items, pd.DataFrame):
        items = items.to_csv(index=False)
    if items is not None:
        Path(name).write_text(items, encoding="utf-8")
    shown = init(f"ratings.csv --items {name} {flags}")
    assert "Wrote" in shown, shown
    return shown, strictly(written_source(), public=True)[1]


def study_warnings(**changes):
    config = written() | {"models": ["Pop-B"], "mechanisms": ["one-bit"], "attacks": []}
    config["sources"]["ratings"] |= changes
    found = inprocess.run("attributes", **config)
    return "\n".join(found.stored("attributes", "groups.parquet").attrs["warnings"])


def test_only_known_descriptions_are_features_and_a_flag_adds_others():
    items = ITEMS.assign(
        also_buy=[f"p{n % 4}|p9" for n in N], members=N % 7, 销量=N, Positive=N + 3
    )
    shown, table = started(items)
    assert list(table) == ["title", "brand"]
    assert "follows" not in shown + study_warnings()
    flag = re.search("--add-features .*", shown)[0]
    assert flag == "--add-features 'also_buy=tags,members=number,销量=number,positive=number'"
    shown, table = started(items, flags=flag)
    assert len(table.columns) == 6
    for said in (shown, study_warnings()):
        assert re.findall("The feature '(.*)' follows", said) == ["销量", "positive"]


def test_a_category_made_of_counts_gets_the_warning_too():
    shown, _ = started(ITEMS.assign(type=[f"tier {n // 10}" for n in N]))
    assert re.findall("The feature '(.*)' follows", shown) == ["type"]


def test_it_takes_the_interactions_column_that_the_catalogue_has():
    write_rows([f"v{n}" if n % 2 else IDS[n] for n in N], parent_asin=IDS)
    shown, table = started(ITEMS.rename(columns={"sku": "parent_asin"}), None)
    assert "--item parent_asin" in shown
    assert (written_source()["columns"]["item"], len(table)) == ("parent_asin", 30)


def test_it_takes_the_catalogues_column_that_matches_and_no_row_number_by_chance():
    shown, table = started(ITEMS.assign(id=N + 1, sku=2 * N), N + 1)
    assert "--item-key id" in shown
    assert table.loc["1", "title"] == "a0 b0"
    shown, table = started(ITEMS.assign(row=N, sku=[*N[:1:-1], 98, 99]), N)
    assert written_source()["columns"]["item_key"] == "sku"


@pytest.mark.parametrize(
    ("in_rows", "in_catalogue"),
    [
        ("{:04}", "{}"),
        ("{}", "{}.0"),
        ("{}.0", "{}"),
        ("{}", "{:04}"),
        ("{:04}", "{}.0"),
        ("ab{}", "AB{}"),
        ("{:04}", "'{:04}"),
    ],
)
def test_ids_that_differ_only_in_spelling_are_matched_and_shown(in_rows, in_catalogue):
    ids, listed = ([form.format(n + 1) for n in N] for form in (in_rows, in_catalogue))
    shown, table = started(ITEMS.assign(sku=listed), ids)
    both = f"has {listed[0]!r} where the interactions have {ids[0]!r}"
    assert both in shown
    assert both in mismatch(pd.Index(ids), pd.Index(listed))
    assert table.loc[ids, "title"].tolist() == ITEMS["title"].tolist()


def test_a_study_shows_both_spellings_where_the_config_does_not_match_them():
    ids = [f"{n + 1:02}" for n in N]
    started(ITEMS.assign(sku=N + 1), ids)
    assert "'1' where the interactions have '01'" in study_warnings(item_file={})


SHOPIFY = "Handle,Title,Vendor,Tags,Variant SKU,Variant Price,Image Src,Status\n" + "".join(
    f'h{n},Thing t{n},v{n % 2},"{"" if n == 1 else f"Home, t{n % 3}"}",s{n}-S,1{n},a.jpg,'
    f"{'active' if n else 'draft'}\n"
    f"h{n},,,,s{n}-M,2{n},,\nh{n},,,,,,b.jpg,\n"
    for n in range(6)
)
VARIANTS = [f"s{n}-{size}" for n in range(6) for size in "SM"]


def test_variants_share_their_own_products_cells_and_images_are_no_items():
    _, table = started(SHOPIFY, VARIANTS)
    assert sorted(table.index) == sorted(VARIANTS)
    assert table.loc["s2-M"].tolist() == ["Thing t2", "v0", "Home, t2", "22"]
    assert table.loc["s1-M", "tags"] == ""
    _, table = started(SHOPIFY, [f"h{n}" for n in range(6)])
    assert table.loc["h2"].tolist() == ["Thing t2", "v0", "Home, t2", "12"]


def test_where_and_fill_down_reach_the_items_file():
    shown, _ = started(SHOPIFY, VARIANTS)
    for flags in (flags_in(shown), "--where Status=active --fill-down Title,Status"):
        said, table = started(SHOPIFY, VARIANTS, flags)
        assert (len(table), table.attrs["left_out"]) == (10, ["s0-M", "s0-S"])
        assert "no effect" not in said
    by_hand = written_source() | {"where": {"Status": ["active"]}}
    del by_hand["item_file"]["where"]
    assert len(strictly(by_hand)[1]) == 10


def test_a_flag_that_is_repeated_loses_nothing():
    items = ITEMS.assign(status=["draft", "archived", *["active"] * 28], size_a=N % 2, size_b=N % 3)
    dropping = "--item-file drop=status=draft --item-file drop=status=archived"
    adding = "--add-features size_a=category --add-features size_b=category"
    _, table = started(items, flags=f"{dropping} {adding}")
    assert table.attrs["left_out"] == ["p0", "p1"]
    assert list(table) == ["size_a", "size_b", "title", "brand"]


def test_the_flag_that_adds_features_has_a_name_with_a_comma_too():
    items = ITEMS.assign(**{"weight, kg": N % 7})
    flag = re.search("--add-features .*", started(items)[0])[0]
    assert "weight, kg" in started(items, flags=flag)[1]


def test_a_variation_takes_its_parents_cells_even_if_that_has_no_sku():
    woo = "ID,Type,SKU,Name,Categories,Parent\n" + "".join(
        f"{n}0,variable,{f'w{n}' if n % 2 else ''},Thing t{n},A > B{n},\n"
        f"{n}1,variation,w{n}-red,Thing t{n} red,,{f'w{n}' if n % 2 else f'id:{n}0'}\n"
        for n in range(1, 7)
    )
    ids = [f"w{n}-red" for n in range(1, 7)]
    _, table = started(woo, ids)
    assert list(table) == ["name", "categories"]
    assert table.loc[ids, "categories"].tolist() == [f"A > B{n}" for n in range(1, 7)]


@pytest.mark.parametrize("total", ["Total,,", "Grand Total,30 items,", "合计,,", ",Total,"])
def test_a_row_of_totals_is_no_item(total):
    assert sorted(started(f"{ITEMS.to_csv(index=False)}{total}\n")[1].index) == sorted(IDS)


def test_lines_of_one_item_that_differ_need_an_answer_only_for_a_title():
    sized = pd.concat([ITEMS.assign(size="S"), ITEMS.assign(size="M")])
    assert list(started(sized)[1]) == ["title", "brand"]
    assert started(pd.concat([ITEMS, ITEMS.assign(title="")]))[1].loc["p0", "title"] == "a0 b0"
    pd.concat([ITEMS, ITEMS[:1].assign(title="other")]).to_csv("items.csv", index=False)
    refused = init("ratings.csv --items items.csv")
    assert "the item 'p0' has several lines, which differ in 'title'" in refused
    assert started(None, flags=flags_in(refused))[1].loc["p0", "title"] == "a0 b0"


def test_each_column_gets_its_kind_and_neighbours_are_shown():
    items = ITEMS.assign(
        price=[f"{10 + n * 7 % 30}.50 USD" if n else "\\N" for n in N],
        year=[1990 + n % 9 if n % 3 else "None" for n in N],
        product_type=[f"Home > K{n % 3} > L{n}" for n in N],
        description=[f"<ul><li>made of m{n // 2}</li><li>for f{n % 2}</li></ul>" for n in N],
        标签=[f"红{n % 2}、绿{n % 3}" for n in N],
    )
    shown, table = started(items.drop(columns="brand"))
    kinds = {"price": "number", "year": "number", "product_type": "category", "标签": "tags"}
    assert written_source()["features"] == kinds | {"title": "text", "description": "text"}
    features = PublicItems.of(table, written_source()["features"]).features
    cosines = pd.Series((features @ features.T).toarray()[table.index.get_loc("p29")], table.index)
    nearest = cosines.drop("p29").idxmax()
    assert f"    'p29' 'a29 b29'\n      {cosines[nearest]:.2f}  '{nearest}'" in shown


@pytest.mark.parametrize(
    ("prices", "decimal", "name", "values"),
    [
        (["1.299 €", "899 €"], ",", "items.csv", [899, 1299]),
        (["1,299", "899"], ",", "items.csv", [1.299, 899]),
        (["$1,299", "$899"], ".", "items.csv", [899, 1299]),
        (["1.299", "4,5"], ".", "items.csv", [4.5, 1299]),
        ([1.299, 899], ",", "items.json", [1.299, 899]),
    ],
)
def test_decimal_settles_a_text_files_prices_unless_they_do(prices, decimal, name, values):
    items = ITEMS.assign(price=prices * 15)
    text = items.to_json(orient="records") if name.endswith("json") else items
    _, table = started(text, flags=f"--decimal {decimal} --features price=number", name=name)
    assert PublicItems.of(table, {"price": "number"}).encoding.parts[0]["values"] == values


def test_recboles_sequences_are_tags():
    text = "item_id:token\tmovie_title:token_seq\tclass:token_seq\n"
    text += "".join(f"p{n}\tA t{n}\tg{n % 3} h{n % 2}\n" for n in N)
    _, table = started(text, name="shop.item")
    assert written_source()["features"] == {"movie_title": "text", "class": "tags"}
    assert table.loc["p1"].tolist() == ["A t1", "g1|h1"]


RECORDS = ITEMS.to_dict("records")
FEED = "".join(
    "<item><g:id>{sku}</g:id><title>{title}</title><g:brand>{brand}</g:brand></item>".format(**row)
    for row in RECORDS
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("meta.json", "".join(f"{row}\n" for row in RECORDS)),
        ("feed.xml", f'<rss xmlns:g="urn:g"><channel><title>Shop</title>{FEED}</channel></rss>'),
        ("meta.jsonl", "".join(json.dumps(row | {"x": "cut \ud83d"}) + "\n" for row in RECORDS)),
        ("meta.json", json.dumps({"data": [row | {"x": "\ude00"} for row in RECORDS]})),
    ],
    ids=["Python", "XML", "half a surrogate pair", "the same under a key"],
)
def test_other_formats_give_the_same_table(name, text):
    expected = ITEMS.set_index("sku").rename_axis("item").sort_index()
    pd.testing.assert_frame_equal(started(text, name=name)[1], expected)


def test_an_array_gives_item_j_the_vector_in_row_j():
    np.save("emb.npy", np.stack([N, N + 0.25], axis=1))
    _, table = started(None, N, name="emb.npy")
    assert json.loads(table.loc["7", "vector"]) == [7, 7.25]
    assert "a .npy file is read only as `items`" in refusal(path="emb.npy")


def test_a_format_that_is_not_read_is_named():
    assert ".pkl files are not read. Save the table as Parquet" in refusal(b"\x80\x04", "r.pkl")
    assert "this XML cannot be read" in refusal("<?xml version='1.0'?><a>", "r.txt")


def test_several_possible_providers_stop_nothing():
    shown, _ = started(ITEMS.assign(publisher="x", author=[f"a{n % 3}" for n in N]))
    assert "3 providers, from 'author'" in shown
    assert "1 providers, from 'publisher'" in started(None, flags="--provider publisher")[0]


LONG = [10**18 + n for n in range(3)]


def write_parts(**parts):
    for name, users in parts.items():
        Path("parts", name).mkdir(parents=True)
        pq.write_table(
            pa.table({"user": users, "item": [1] * len(users)}), f"parts/{name}/0.parquet"
        )


def test_a_part_with_floats_leaves_the_other_parts_ids_alone():
    write_parts(a=[*LONG, 7], b=[7.0, 8.0])
    users = [user for user, _, _ in triples(read(path="parts")).elements()]
    assert sorted(users) == [*map(str, LONG), "7", "7", "8"]
    write_parts(c=list(map(float, LONG)))
    assert "c/0.parquet: 'user' is stored as floats" in refusal(path="parts")


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        ([Decimal(10**40 + n) for n in range(2)], [str(10**40), str(10**40 + 1)]),
        (["é".encode(), b"\t", b"\n", b"\xff"], ["é", "0x09", "0x0a", "0xff"]),
        (pa.array([UUID(int=1).bytes], pa.binary(16)), [str(UUID(int=1))]),
    ],
)
def test_ids_of_any_type_survive(users, expected):
    write_parts(a=users)
    assert sorted(read(path="parts").index.users.to_pylist()) == sorted(expected)


def test_a_partitions_key_is_an_id():
    for user in ("007", "7", "a%2Fb", *LONG):
        Path(f"parts/user={user}").mkdir(parents=True)
        pq.write_table(pa.table({"item": [1]}), f"parts/user={user}/0.parquet")
    assert set(read(path="parts").index.users.to_pylist()) == {"007", "7", "a/b", *map(str, LONG)}


def test_ids_that_differ_in_half_a_surrogate_pair_stay_apart():
    users = ["a\ud83d", "a\ud83e", "a\U0001f600", "a\\"]
    data = read(json.dumps([{"user": user, "item": 1} for user in users]), "r.json")
    assert set(data.index.users.to_pylist()) == {"a\\ud83d", "a\\ud83e", *users[2:]}
