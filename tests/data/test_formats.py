"""Every kind of file gives its rows, or a refusal whose advice leads to them."""

import gzip
import json
import zipfile
from pathlib import Path

import inprocess
import pandas as pd
import pytest
from exports import advice_in, ratings, read, refusal, triples

from noisyrec.data.reading.formats import json_table

pytestmark = pytest.mark.usefixtures("folder")

ROWS = ratings()
NUMBERED = {"header": False, "columns": {"user": 1, "item": 2, "rating": 3}}


def lines(template, rows=ROWS):
    return "".join(template.format(*row) + "\n" for row in rows.itertuples())


def with_reviews(first, second, separator="\t"):
    reviews = ["fine"] * len(ROWS)
    reviews[10], reviews[second[0]] = first, second[1]
    header = separator.join(["customer_id", "product_id", "star_rating", "review\n"])
    return header + lines(separator.join(["{1}", "{2}", "{3}", "{4}"]), ROWS.assign(text=reviews))


@pytest.mark.parametrize(
    ("content", "path"),
    [
        (ROWS.to_json(orient="records", lines=True), "rows.json"),
        (ROWS.to_json(orient="records", indent=2), "rows.json"),
        ("\ufeff" + ROWS.to_json(orient="records", lines=True), "it's [a]*.jsonl"),
        ("\ufeff" + ROWS.to_json(orient="records"), "rows.json"),
        ('{"meta": {"n": 200}, "data": ' + ROWS.to_json(orient="records") + "}", "rows.json"),
        (ROWS.to_json(orient="table", indent=2), "rows.json"),
        (gzip.compress(ROWS.to_json(orient="records", lines=True).encode()), "rows.json.gz"),
        (
            lines('{{"user": {{"id": {1}}}, "it\'s/~": [1], "asin": "{2}", "overall": {3}.0}}'),
            "r.json",
        ),
        (
            '"user"\t"item"\t"rating"\n'
            + lines('"{4}"\t{1}\t{2}\t{3}', ROWS.assign(n=ROWS.index + 1)),
            "r.tsv",
        ),
        ("user item rating\n" + lines(" {1}  {2} {3} "), "rows.txt"),
        ("user\titem\trating\n" + lines("{1}\t{2}\t{3}"), "text.xls"),
        (
            "user,item,rating,text\n" + lines('{1},{2},{3},"Good\nwell, cheap, nice, 10 of 10"'),
            "r.csv",
        ),
        ("user;item;rating;title\n" + lines('{1};{2};{3};"A \\"B\\"; c\\\\"'), "rows.csv"),
        (
            ("user,item,rating,title\n" + lines("{1},{2},{3},café") + " \n").encode("cp1252"),
            "r.csv",
        ),
    ],
    ids=[
        "JSON Lines",
        "a JSON array",
        "JSON from Windows",
        "a JSON array from Windows",
        "rows under a key",
        "pandas' table",
        "packed JSON",
        "nested JSON",
        "R's row names",
        "spaces",
        "text that is called a workbook",
        "reviews of several lines",
        "backslashes",
        "another encoding in an unused column",
    ],
)
def test_an_ordinary_file_is_read_without_a_setting_or_a_warning(content, path):
    data = read(content, path)
    assert (triples(data), data.warnings) == (triples(ROWS), [])


@pytest.mark.parametrize(
    ("content", "source", "cause"),
    [
        (with_reviews('"so they said', (70, 'it is 12"')), {}, "line 12 has a stray double quote"),
        (with_reviews('"so', (11, '12"'), ","), {}, "swallows the rows up to line 13"),
        (with_reviews('"so they said', (70, "fine")), {}, "line 12 has a stray double quote"),
        (lines("{1} {2} {3}"), {}, "it starts with '1', "),
        (lines("{1};{2};{3},0"), {}, "which is no header"),
        (lines("{1}\t{2}\t{3}\t880000000"), {"columns": NUMBERED["columns"]}, "are numbered"),
        (ROWS.to_csv(index=False).encode("utf-16"), {}, "not UTF-8 text"),
    ],
    ids=["quotes", "adjacent quotes", "one quote", "spaces", "commas", "numbered", "UTF-16"],
)
def test_following_a_refusals_advice_gives_the_rows(content, source, cause):
    message = refusal(content, **source)
    assert cause in message
    data = read(**source | advice_in(message))
    assert (triples(data), data.warnings) == (triples(ROWS), [])


def test_a_row_that_reads_like_the_columns_numbers_is_no_header():
    for content in (
        "2\t1\t3\n" + lines("{1}\t{2}\t{3}"),
        lines("{1}\t{2}\t{3}", ROWS[:5]) + "1\t2\t3\n",
    ):
        assert "Set `header: false`" in refusal(content, columns=NUMBERED["columns"])
        assert len(read(**NUMBERED).rows) == content.count("\n")
    in_order = read("1,2,3\n" + lines("{1},{2},{3}"), columns=NUMBERED["columns"])
    assert advice_in(*in_order.warnings) == {"header": False}
    from_pandas = ROWS.set_axis(range(3), axis=1)
    data = read(from_pandas, columns={"user": 0, "item": 1, "rating": 2})
    assert (triples(data), data.warnings) == (triples(ROWS), [])


def test_an_encoding_is_named_and_never_guessed():
    rows = ROWS.assign(item="café " + ROWS["item"].astype(str))
    message = refusal(rows.to_csv(index=False, sep=";").encode("cp1252"))
    assert "line 2 is not UTF-8" in message
    assert triples(read(**advice_in(message))) == triples(rows)
    assert "this is not ascii text" in refusal(encoding="ascii")
    assert "should be an encoding such as cp1252" in refusal(encoding="base64")


@pytest.mark.parametrize(("after_user", "between"), [(" ", " "), (",", ","), ("\t", " ")])
def test_a_line_for_each_user(after_user, between):
    rows = ROWS[ROWS["item"] <= ROWS["user"] + 8][["user", "item"]]
    lists = rows.groupby("user")["item"].agg(lambda items: between.join(map(str, items)))
    content = "".join(f"{user}{after_user}{items}\n" for user, items in lists.items()) + "99\n"
    assert triples(read(content, layout="lists")) == triples(rows)
    if after_user == between:
        for source in ({}, NUMBERED):
            assert advice_in(refusal(**source)) == {"layout": "lists"}


def test_short_lists_and_lists_of_one_length_are_named_too():
    even = "".join(" ".join(map(str, range(start, start + 20))) + "\n" for start in range(200, 209))
    for content in ("1 2 3\n2 4\n3 1 2 5\n", even):
        assert advice_in(refusal(content)) == {"layout": "lists"}


def test_opening_comments_are_no_rows():
    comments = "% bipartite, weighted\n% 200 20 30\n"
    assert triples(read(comments + lines("{1} {2} {3}"), **NUMBERED)) == triples(ROWS)
    assert len(read(lines("#{1} {2} {3}"), **NUMBERED).rows) == 200
    assert "looks like a header" in refusal(ROWS, **NUMBERED)


def test_a_matrix_is_refused_and_a_wide_table_is_not():
    matrix = ROWS.pivot(index="user", columns="item", values="rating")
    for content, source in (
        (matrix.to_csv(), {}),
        (matrix.iloc[:, :5].to_csv(), {}),
        (matrix.add_prefix("joke ").to_csv(), {"columns": {"item": "joke 1"}}),
        (matrix.fillna(99).to_csv(header=False), {}),
        (matrix.fillna(0).astype(int).to_csv(header=False), NUMBERED),
    ):
        assert "looks like a matrix" in refusal(content, **source)
    features = ROWS.assign(**{f"x{n}": ROWS["rating"] / n for n in range(1, 12)})
    assert triples(read(features.to_csv(header=False, index=False), **NUMBERED)) == triples(ROWS)


def test_a_header_that_lacks_a_name_is_not_guessed():
    message = refusal("user,item,rating\n" + lines("{1},{2},{3},880000000"))
    assert "The header lacks a name" in message
    assert "row names" in message


def test_a_workbook():
    rows = ROWS.assign(when=pd.Timestamp("2024-03-04 05:06:07"), rating=ROWS["rating"] / 2)
    with pd.ExcelWriter("book.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        rows.to_excel(book, sheet_name="2024", startrow=2, startcol=1, index=False)
    data = read(path="book.xlsx", columns={"time": "when"}, timed=True)
    assert triples(data) == triples(rows)
    assert set(data.times) == {1_709_528_767_000_000}
    assert "Did you mean '2024'?" in refusal(path="book.xlsx", sheet="2025")
    assert "damaged" in refusal(Path("book.xlsx").read_bytes()[:-300], "book.xlsx")

    with pd.ExcelWriter("book.xlsx", engine="xlsxwriter") as book:
        ROWS.mask(ROWS == 7).to_excel(book, sheet_name="2023", index=False)
        ROWS.assign(item=ROWS["item"] + 1e17).to_excel(book, sheet_name="2024", index=False)
    assert "'2023', '2024' could each hold the rows" in refusal(path="book.xlsx")
    assert "row 62 has no user (10 such rows)" in refusal(path="book.xlsx", sheet=2023)
    assert "a spreadsheet has rounded the ids" in read(path="book.xlsx", sheet=2024).warnings[0]


def test_a_folder_of_parquet_parts_is_read_whole_and_its_changes_are_seen():
    ROWS.to_parquet("rows.parquet", partition_cols=["rating"])
    Path("rows.parquet/_SUCCESS").touch()
    assert triples(read(path="rows.parquet")) == triples(ROWS)

    def rows_read():
        source = {"path": "rows.parquet", "min_user_interactions": 1}
        found = inprocess.run("preprocess", datasets=["a"], models=["Pop-B"], sources={"a": source})
        return found.stored("preprocess", "row_counts.json")["rows_read"]

    assert rows_read() == 200
    ROWS[["user", "item"]][:7].to_parquet("rows.parquet/rating=5/later.parquet")
    assert rows_read() == 207
    Path("rows.parquet/_delta_log").mkdir()
    assert "is a Delta table" in refusal(path="rows.parquet")
    Path("notes.txt").touch()
    assert "is a folder. Name the file" in refusal(path=".")


@pytest.mark.parametrize(
    ("content", "path", "cause"),
    [
        (
            lines('{{"user": {1}, "item": {2}}}') + "{'user': x}\n",
            "r.json",
            "201 has single quotes",
        ),
        (
            lines('{{"user": {1}, "item": {2}}}') + '{"user": 1}\n',
            "r.json",
            "record 201 has no item",
        ),
        (ROWS.to_json(), "rows.json", "does not have an object for each row"),
        (ROWS.to_json(orient="records")[:-40], "rows.json", "cut off"),
        (ROWS.to_json(orient="records", lines=True), "rows.txt", "this looks like JSON"),
        (",".join(["x" * 5000] * 200) + "\n", "rows.csv", "and 185 more"),
        (
            json.dumps([{"kunde": 1, "ware": 2}] * 2),
            "r.json",
            "`columns: {user: NAME, item: NAME}`",
        ),
    ],
    ids=["Python", "a key", "by column", "cut off", "unnamed", "long names", "two names"],
)
def test_a_refusal_is_short_and_names_the_cause(content, path, cause):
    assert cause in refusal(content, path)


def test_a_line_may_have_16_megabytes():
    start = "user,item,rating\n" + lines("{1},{2},{3}")
    assert len(read(start + f"1,{'x' * 3_000_000},5\n").rows) == 201
    content = start.encode() + b"x" * 16_000_001
    for path, saved in (("r.csv", content), ("r.csv.gz", gzip.compress(content, 1))):
        assert "line 202 is longer than the limit of 16 MB" in refusal(saved, path)
    assert "over 10,000 columns" in refusal("1," * 300_000)


@pytest.mark.parametrize(("offset", "value"), [(10, 9), (8, 1)], ids=["Deflate64", "password"])
def test_a_zip_that_python_cannot_unpack_is_named(offset, value):
    with zipfile.ZipFile("rows.zip", "w") as archive:
        archive.writestr("rows.csv", ROWS.to_csv())
    content = bytearray(Path("rows.zip").read_bytes())
    content[content.index(b"PK\1\2") + offset] = value
    assert "Deflate64. Unpack it" in refusal(bytes(content), "rows.zip")


@pytest.mark.parametrize("role", ["user", "item"])
def test_a_quoted_id_may_hold_a_line_break(role):
    rows = ROWS.assign(**{role: ROWS[role].map("Part\n{}".format)})
    assert triples(read(rows)) == triples(rows)
    assert triples(read(rows[["user", "item"]])) == triples(rows[["user", "item"]])
    for swallowing in ('"a,b,1\nc",d,2\n', 'a,"b,1\nc,d",2\n', 'a,"b,1\nx,y,3\nc,d",2\n'):
        assert "line 202 has a stray double quote" in refusal(ROWS.to_csv(index=False) + swallowing)


def test_an_outer_object_may_be_larger_than_a_row(monkeypatch):
    content = json.dumps({"data": ROWS.to_dict("records"), "log": "x" * 40_000_000})
    assert triples(read(content, "rows.json")) == triples(ROWS)
    monkeypatch.setattr(json_table, "MAX_DOCUMENT_MEGABYTES", 30)
    assert "30 MB for an object that holds all the rows" in refusal(path="rows.json")
    twice = json.dumps(dict.fromkeys(["train", "test"], ROWS.to_dict("records")))
    assert "'train', 'test' could each hold the rows" in refusal(twice, "rows.json")


def test_deeply_nested_json_is_read_or_named():
    def nested(depth):
        return ('{"user": 1, "item": 2, "x": ' + '{"a": ' * depth + "1" + "}" * depth + "}\n") * 2

    assert len(read(nested(300), "rows.json").rows) == 2
    assert "levels deep" in refusal(nested(100_000), "rows.json")
