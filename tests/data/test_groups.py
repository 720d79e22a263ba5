"""From attribute files to groups."""

import io
import re
import tarfile

import pandas as pd
import pytest
from inprocess import run
from samples import orders, real_data

from noisyrec.config.locations import data_files
from noisyrec.config.source import Source
from noisyrec.config.validate import validate
from noisyrec.data.attributes import read_groups
from noisyrec.errors import UserError

PEOPLE = (
    "user,gender,age,plan\n007,F,17,free\n7,M,18,=paid\nNA,,56,free\nnull,F,-1337,\n1e5,M,,free\n"
)
IDS = ["007", "7", "NA", "null", "1e5", "żółć"]
USERS = pd.Index(orders()["user"].unique())


@pytest.fixture
def warnings():
    """Those of the last call of `groups`."""
    return []


@pytest.fixture
def groups(folder, warnings):
    (folder / "orders.csv").touch()

    def groups(content, name="people.csv", **source):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        source = validate(Source, {"path": "orders.csv", "users": name} | source)
        found, warnings[:] = read_groups(
            data_files("shop", source).users, USERS, source.groups, source.bins
        )
        return found.loc[IDS].astype(str).to_dict("list")

    return groups


def test_every_attribute_makes_groups_and_nobody_is_dropped(groups):
    assert groups(PEOPLE) == {
        "gender": ["F", "M", "NA", "F", "M", "NA"],
        "age": ["1-17", "18-24", "56+", "NA", "NA", "NA"],
        "plan": ["free", "=paid", "free", "NA", "free", "NA"],
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PEOPLE.replace("\n", "\r\n"),
        PEOPLE.replace(",", ";").replace(";17;", ";17,5;"),
        PEOPLE.replace(",F,", ",female,").replace(",M,", ", m ,").replace(",18,", ",18.0,"),
        PEOPLE.replace(",,56", ",N/A,56").replace("M,,", "M,unknown,"),
        "Customers,,,\n\n" + PEOPLE.replace("user,gender", " Customer ID , Gender ") + ",,,\n",
        PEOPLE.replace(",", "\t").replace("user\t", "user_id:token\t").replace("age", "age:float"),
        PEOPLE.replace("user,", "id,") + "7,M,18,=paid\nstranger,F,30,free\n",
    ],
    ids=["Windows", "semicolons", "spellings", "missing", "title", "RecBole", "repeats"],
)
def test_other_spellings_give_the_same_groups(groups, text):
    assert groups(text) == groups(PEOPLE)


def test_a_parquet_file_gives_the_same_groups(groups):
    table = pd.read_csv(
        io.StringIO(PEOPLE), dtype={"user": str}, keep_default_na=False, na_values=""
    )
    assert groups(table.to_parquet(), "people.parquet") == groups(PEOPLE)


def test_numbers_are_binned_by_the_config(groups):
    incomes = "user;Income\n007;999\n7;1.000\nNA;2.499,5\nnull;2 500\n1e5;0\n"
    assert groups(incomes, bins={"Income": [1000, 2500]}) == {
        "income": ["<1000", "1000-2499", "1000-2499", "2500+", "<1000", "NA"]
    }
    assert groups(PEOPLE, groups=["Age"], bins={"age": [0.5, 18]}) == {
        "age": ["0.5 to <18", "18+", "18+", "NA", "NA", "NA"]
    }
    assert groups("user,age\n007,18-24\n7,65+\n")["age"][:3] == ["18-24", "65+", "NA"]


def test_impossible_ages_and_spellings_of_one_value_are_named(groups, warnings):
    people = "user,age,plan\n007,120,caf\u00e9\n7,244,cafe\u0301\nNA,999,Free\nnull,0,free\n"
    found = groups(people)
    assert found["age"][:4] == ["56+", "NA", "NA", "NA"]
    assert found["plan"][0] == found["plan"][1]
    assert "3 of 40 users have an age that cannot be true" in warnings[1]
    assert "'Free', 'free', which make separate groups" in warnings[2]
    assert groups(people, bins={"age": [100, 365]})["age"][:3] == ["100-364", "100-364", "365+"]


def test_a_file_without_a_header_gives_its_groups_once_its_columns_are_named(groups):
    bare = PEOPLE.partition("\n")[2].replace(",", "|")
    for columns in ({}, {"user_key": "007"}):
        with pytest.raises(UserError, match=r"is no header\. Name .* `user_columns: "):
            groups(bare, columns=columns)
    assert groups(bare, user_columns=["id", "gender", "age", "plan"]) == groups(PEOPLE)
    assert list(groups(bare, user_columns=["id", "", "age"])) == ["age"]
    with pytest.raises(UserError, match="it has a header"):
        groups(PEOPLE, user_columns=["id", "gender"])


def test_a_column_of_names_makes_no_groups_and_says_so(groups, caplog):
    people = (
        orders()[["user"]].drop_duplicates().assign(name=lambda rows: rows["user"] + "!", plan="a")
    )
    assert list(groups(people.to_csv(index=False))) == ["plan"]
    assert "'name' has 40 values" in caplog.text


@pytest.mark.parametrize(
    ("content", "source", "message"),
    [
        (PEOPLE + "7,F,18,free\n", {}, "line 7 repeats an earlier user with other values"),
        (PEOPLE + ",F,18,free\n", {}, "line 7 has no user"),
        (PEOPLE + "x1,F,18\n", {}, "line 7 has 3 fields, not 4"),
        (PEOPLE + "x1,F,old,free\n", {}, "user 'x1' has the age 'old'"),
        (PEOPLE.replace("user", "kunde"), {}, "columns: {user_key: NAME}"),
        (PEOPLE, {"groups": ["gendre"]}, "Did you mean 'gender'?"),
        (PEOPLE, {"bins": {"plan": [1]}}, "has the plan"),
        ("user,age\nann,30\n", {}, "none of its ids, such as 'ann', is in the data"),
        ("user,age,Age\n7,30,31\n", {}, "two columns are called 'age'"),
        ("user,city\n7,Łódź\n".encode("cp1250"), {}, "line 2 is not UTF-8"),
    ],
)
def test_bad_attributes_name_the_file_and_the_place(groups, content, source, message):
    with pytest.raises(UserError, match=rf"people\.csv: .*{re.escape(message)}"):
        groups(content, **source)


def test_changing_the_groups_trains_and_evaluates_nothing(folder):
    study = {"datasets": ["ml-100k"], "models": ["Pop-B"]}
    assert run(**study).value("recall", "gender=F", "users") == 272
    changed = {"ml-100k": {"groups": ["occupation", "age"], "bins": {"age": [1, 40]}}}
    found = run(**study, sources=changed)
    assert [job.rule for job in found.ran] == ["attributes", "aggregate"]
    assert found.value("recall", "occupation=doctor", "small")
    assert not found.value("recall", "age=40+", "small")
    assert set(found.table("per_user")["age"]) == {"1-39", "40+"}


def test_lastfm_360k_with_its_dirt_from_its_archive(folder):
    sample = real_data("lastfm-360k-sample")
    dirt = (
        b"sep 20, 2008\t\tx\t3\nsep 20, 2008\t\tx\t4\nsep 20, 2008\t\ty\t0\nsep 20, 2008\t\t\t5\n"
    )
    with tarfile.open("lastfm.tar.gz", "w:gz") as archive:
        for file in sample.glob("*.tsv"):
            content = file.read_bytes() + dirt * ("plays" in file.name)
            entry = tarfile.TarInfo(f"lastfm-dataset-360K/{file.name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    found = run(
        datasets=["lastfm-360k"],
        sources={"lastfm-360k": {"path": "lastfm.tar.gz"}},
        protocols=["user-folds"],
        models=["Pop-C"],
    )
    [account] = found.table("datasets").to_dict("records")
    counted = ("rows_read", "users", "rows_without_item", "rows_without_plays")
    assert [account[name] for name in counted] == [10_004, 206, 1, 1]
    assert "the published counts are 359,347 users, 294,015 items" in account["warning"]

    def read(name):
        return pd.read_csv(
            sample / name, sep="\t", header=None, quoting=3, dtype=str, keep_default_na=False
        )

    plays = read("usersha1-artmbid-artname-plays.tsv")
    split = found.files("split")[0]
    assert set(split["item"]) == {*plays[1].where(plays[1] != "", plays[2].str.strip()), "x"}
    assert split.query("user == 'sep 20, 2008'")["value"].tolist() == [7]
    genders = (
        read("usersha1-profile.tsv").set_index(0)[1].reindex(split["user"].unique()).fillna("")
    )
    sizes = found.table("demographics").query("attribute == 'gender'").set_index("value")["users"]
    assert sizes.to_dict() == genders.map({"f": "F", "m": "M", "": "NA"}).value_counts().to_dict()


def test_exposure_by_provider(folder):
    orders().to_csv("orders.csv", index=False)
    items = orders()[["item"]].drop_duplicates()[1:]
    items.assign(Brand=items["item"].str.len().mod(2).map({0: "even", 1: "odd"})).to_csv(
        "items.csv", index=False
    )
    source = {
        "path": "orders.csv",
        "items": "items.csv",
        "threshold": "none",
        "min_user_interactions": 1,
    }
    found = run(datasets=["shop"], models=["II-B"], sources={"shop": source}, k=3)
    shown = found.files("recommendations")[0].query("rank <= 3")["item"]
    brands = pd.read_csv("items.csv", dtype=str, keep_default_na=False).set_index("item")["Brand"]
    expected = shown.map(brands).fillna("NA").value_counts(normalize=True)
    providers = found.table("providers").set_index("provider")
    assert providers["items"].sum() == 60
    assert providers["exposure_share"].to_dict() == pytest.approx(
        expected.reindex(providers.index, fill_value=0).to_dict()
    )
