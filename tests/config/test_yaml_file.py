"""A config's values are those that were typed, and no file takes long to refuse."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT
from snakemake.utils import update_config

from noisyrec.config.check import check_config
from noisyrec.config.yaml_file import config_values, read_config
from noisyrec.errors import UserError

MINIMAL = {"datasets": ["ml-100k"], "models": ["ENMF"], "epsilons": [1]}


def written(text, name="mine.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


@pytest.fixture(params=["in a file", "after --config"])
def config_with(request, folder):
    def config_with(key, text):
        in_file = request.param == "in a file"
        files = [written(f"{key}: {text}" if in_file else "{}")]
        values = config_values(files, [] if in_file else [f"{key}={text}"])
        return check_config(MINIMAL | values, files)

    return config_with


@pytest.mark.parametrize(
    "name", "1.10 010 007 1_000 0x1F 1e5 1.0e+5 +1 12:30 2024-01-31 NO on".split()
)
def test_a_name_that_looks_like_a_number_or_a_date_stays_as_typed(config_with, name):
    assert config_with("study", name).study == name


def test_so_do_the_names_of_datasets_and_columns(config_with):
    written("", "orders.csv")
    config = config_with("sources", "{2024.10: {path: orders.csv, columns: {user: 01}}}")
    assert config.sources["2024.10"].columns.user == "01"


@pytest.mark.parametrize("text", ["false", "False", "no", "off"])
def test_a_flag_is_set_by_any_usual_word(config_with, text):
    assert config_with("report", f"{{trust_server: {text}}}").report.trust_server is False


def test_a_number_is_the_decimal_one_that_was_typed(config_with):
    seeds = config_with("seeds", "[010, 08, 1_000, +3, 0x10, 00]").seeds
    assert seeds == [0, 3, 8, 10, 16, 1000]
    assert {type(seed) for seed in seeds} == {int}
    assert config_with("k", "010").k == 10
    epsilons = config_with("epsilons", "[0.10, 1e-2, 010, 02.5, .inf]").epsilons
    assert list(map(str, epsilons)) == ["10.0", "2.5", "0.1", "0.01"]


@pytest.mark.parametrize(("key", "text"), [("seeds", "1:5"), ("epsilons", "1:0.5")])
def test_a_range_is_not_read_as_a_number_in_base_60(config_with, key, text):
    with pytest.raises(UserError, match=f"{key}: should be a valid .*, not '{text}'"):
        config_with(key, f"[{text}]")


def nested_aliases(level):
    """Ten to the power of 12 values, in under 1,000 characters."""
    lines = ["a0: &a0 {k: 1}"]
    lines += [f"a{at + 1}: &a{at + 1} " + level(", ".join([f"*a{at}"] * 10)) for at in range(12)]
    return "\n".join(lines)


CHAIN = "a0: &a0 []\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}]\n" for at in range(500))
REFUSED = {
    "nested aliases": (nested_aliases("[{}]".format), "with its aliases written out"),
    "nested merges": (nested_aliases("{{<<: [{}]}}".format), "with its aliases written out"),
    "a long text, often": (f"a: &a {'x' * 10**4}\nb: [{'*a, ' * 99}]", "over 200,000 characters"),
    "a list in itself": ("k: 1\nseeds: &s [*s]", "line 2: this is nested over 20 deep"),
    "a mapping in itself": ("sources: &s {a: *s}", "an alias lies inside what it names"),
    "a merge of itself": ("sources: &s {<<: *s}", "an alias lies inside what it names"),
    "a chain of aliases": (CHAIN, "nested over 20 deep"),
    "brackets": ("k: " + "[" * 50_000, "nested over 20 deep"),
    "a data file": ("1,2,5\n" * 40_000, "may have 200,000 characters at most"),
    "5,000 digits": ("k: " + "9" * 5000, "is not a valid int"),
    "no such date": ("study: 2024-13-01", "'2024-13-01' is not a valid timestamp. If it is text"),
    "a wrong tag": ("k: !!bool maybe", "'maybe' is not a valid bool"),
    "a Python tag": ("k: !!python/name:os.getcwd", "line 1: this is not valid YAML"),
    "a control character": ("k: 1\nstudy: a\x00", "line 2: this is not valid YAML"),
    "a later version": ("%YAML 1.3\n---\nk: 1", "this is not valid YAML"),
    "no such character": (r'study: "\U99999999"', "this is not valid YAML"),
    "a list as a key": ("[ENMF, EASE]: 1", "a key should be one name"),
    "a key twice beside a merge": ("a: &a {k: 1}\nb: {<<: *a, c: 1, c: 2}", "'c' is given twice"),
    "a key twice in a list": ("mechanisms:\n- {a: 1,\n   a: 2}", "line 3: 'a' is given twice"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_cannot_be_read_gets_one_short_line(folder, case):
    text, message = REFUSED[case]
    with pytest.raises(UserError, match=f"^mine.yaml.*{re.escape(message)}") as raised:
        read_config(written(text))
    assert len(str(raised.value)) < 200
    assert "\n" not in str(raised.value)


def test_a_file_that_declares_the_older_yaml_reads_the_same(folder):
    file = written("%YAML 1.1\n---\nvalues: [010, NO, 1:5]")
    assert read_config(file) == {"values": [10, "NO", "1:5"]}


def test_a_folder_is_no_config(folder):
    with pytest.raises(UserError, match="Is a directory"):
        read_config(folder)


def test_aliases_work_and_an_override_changes_one_place_only(folder):
    file = written("h: {a: &small {size: 8, rate: 1}, b: *small, c: {<<: *small, rate: 2}}")
    assert config_values([file], ["h={a: {size: 4}}"])["h"] == {
        "a": {"size": 4, "rate": 1},
        "b": {"size": 8, "rate": 1},
        "c": {"size": 8, "rate": 2},
    }


@pytest.mark.parametrize(
    ("entry", "message"),
    [("seeds", "--config seeds: write key=value"), ("seeds=[1", "--config seeds, line 1: this is")],
)
def test_a_wrong_override_is_named(entry, message):
    with pytest.raises(UserError, match=message):
        config_values([], [entry])


VALUES = st.recursive(
    st.integers(0, 9) | st.lists(st.integers(0, 9), max_size=2),
    lambda values: st.dictionaries(st.sampled_from("ab"), values, min_size=1),
)


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_layers_merge_as_in_snakemake(layers):
    expected = {}
    for layer in layers:
        update_config(expected, {"key": layer})
    assert config_values([], [f"key={layer}" for layer in layers]) == expected


def test_later_files_win_and_overrides_win_over_them(folder):
    files = [written("k: 1\nstudy: a\nseeds: [0]", "a.yaml"), written("k: 2\nstudy: b", "b.yaml")]
    assert config_values(files, ["study=c=d"]) == {"k": 2, "study": "c=d", "seeds": [0]}


def test_the_shipped_configs_read_as_in_plain_yaml():
    for file in [ROOT / "config.yaml", *ROOT.glob("studies/*.yaml")]:
        plain = file.read_text(encoding="utf-8").replace("1e-5", "1.0e-5")  # PyYAML needs the dot.
        assert read_config(file) == yaml.safe_load(plain)
