"""A Snakefile of the user's own gives the study its config in each of Snakemake's ways."""

import re

import pytest
from samples import ROOT, examples
from workspace import BIN, Workspace

from noisyrec.pipeline.runner.given_config import _as_typed

pytestmark = pytest.mark.slow

OURS = repr(str(ROOT / "Snakefile"))
# Snakemake alone would call the study 8.
STUDY = "{study: 010, datasets: [ml-100k], models: [ENMF], epsilons: [], seeds: [0, 1]}"
[MODULE] = examples("running.md", "snakemake")


@pytest.fixture
def dry_run(tmp_path):
    space = Workspace(tmp_path / "work")
    space.checkout = space.folder
    (space.folder / "mine.yaml").write_text(STUDY)
    (space.folder / "workflow.yaml").write_text(f"{{colour: red, privacy: {STUDY}}}")

    def dry_run(snakefile, *arguments, succeeds=True):
        (space.folder / "Snakefile").write_text(snakefile)
        return space.call([BIN / "snakemake", "--dry-run", *arguments], succeeds)

    dry_run.folder = space.folder
    return dry_run


def planned(output, rule="train"):
    """The study's name, and how many jobs the rule has."""
    name = re.search(r"results/([^/]+)/report.html", output)[1]
    return name, int(re.search(rf"(?m)^{rule} +(\d+)$", output)[1])


def test_a_module_takes_its_own_config_and_its_rules_can_be_changed(dry_run):
    changed = "use rule train from dp as dp_train with:\n    priority: 5\n"
    output = dry_run(MODULE + changed)
    assert planned(output, "dp_train") == ("010", 2)
    assert "priority: 5" in output


def test_a_config_file_after_the_include_counts_also_for_the_users_rule(dry_run):
    rule = 'rule mine:\n    input: f"{STUDY}/figures/figure1_recall.png"\n'
    snakefile = f'include: {OURS}\nconfigfile: "mine.yaml"\n{rule}'
    output = dry_run(snakefile, "mine", "--config", "seeds=[0,1,2,3]")
    assert planned(output) == ("010", 4)
    assert "input: results/010/figures/figure1_recall.png" in output


def test_an_outer_config_file_is_merged_with_one_on_the_command_line_and_with_python(dry_run):
    (dry_run.folder / "more.yaml").write_text("seeds: [0, 1, 2]")
    snakefile = f'configfile: "mine.yaml"\nconfig["epsilons"] = [1]\ninclude: {OURS}\n'
    assert planned(dry_run(snakefile, "all", "--configfile", "more.yaml")) == ("010", 6)


@pytest.mark.parametrize(
    ("snakefile", "message"),
    [
        (f'include: {OURS}\nconfigfile: "mine" + ".yaml"\n', "sets `study` after"),
        (MODULE.replace("module dp:", 'module dp:\n    prefix: "dp"'), "takes no `prefix:`"),
        (
            MODULE + MODULE.replace("dp", "other").replace('config["privacy"]', "{'k': 5}"),
            "one run holds one study",
        ),
    ],
    ids=["a computed path after the include", "a prefix", "two studies"],
)
def test_what_cannot_be_honoured_is_refused_in_one_line(dry_run, snakefile, message):
    output = dry_run(snakefile, "all" if "include" in snakefile else "dp_all", succeeds=False)
    assert message in output.splitlines()[-1]
    assert "Traceback" not in output


def test_a_value_that_python_has_set_or_removed_stays_so():
    theirs, typed = {"a": {"b": 8, "c": 8}, "d": 1}, {"a": {"b": 10, "c": 10}, "d": 1}
    assert _as_typed({"a": {"b": 8, "c": 3}, "e": 8}, theirs, typed) == {
        "a": {"b": 10, "c": 3},
        "e": 8,
    }


def test_a_renamed_rule_can_be_forced(finished, tmp_path):
    space = finished.copy(tmp_path / "work")
    snakefile = MODULE.replace('["privacy"]', "").replace("workflow.yaml", "study.yaml")
    (space.folder / "Snakefile").write_text(snakefile)
    own = ["--snakefile", space.folder / "Snakefile"]
    ran = space.run(*own, "-R", "dp_recommend", "--until", "dp_evaluate")
    assert ran.keys() == {"recommend", "evaluate"}


def test_the_last_command_of_a_run_names_a_config_that_was_set_in_python(finished, tmp_path):
    space = finished.copy(tmp_path / "work")
    study = space.config | {"mechanisms": ["central-user"], "k": 10}
    (space.folder / "Snakefile").write_text(f"config.update({study})\ninclude: {OURS}\n")
    space.checkout = tmp_path
    output = space.call([BIN / "snakemake", "all", "-c2", "-s", "work/Snakefile", "-d", "work"])
    written = "work/results/small/config.yaml"
    assert re.search(f"(?m)Run:  noisyrec .* --configfile {written} --directory work$", output)
    assert re.search(r"report +1 +0 +0 +0", space.noisyrec("status", "--configfile", written))
