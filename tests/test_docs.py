"""Every command in the README and the docs is planned or parsed, and every link leads somewhere.

tests/workflow/test_install.py runs those of the README and the tutorial from a wheel.
"""

import argparse
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import snakemake.cli
from samples import ROOT, examples, orders

from noisyrec.cli import commands
from noisyrec.cli.running import snakemake_command
from noisyrec.config.check import check_config
from noisyrec.config.protocols import BASELINES
from noisyrec.config.yaml_file import config_values
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.workflow_folder import default_config

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# They set up a shell or an environment. Only the files that they name can be checked.
SET_UP = {"pip", "conda", "source", "export", "cd", "sha256sum"}


def shell_commands():
    """Yield each command once. In the tutorial, the same words meet other files."""
    seen = set()
    for page in PAGES:
        for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text(encoding="utf-8")):
            for line in block.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words and (key := (page.stem == "tutorial", *words)) not in seen:
                    seen.add(key)
                    yield pytest.param(page, words, id=f"{page.stem}: {shlex.join(words)[:70]}")


class Parsed(BaseException):
    """Stops a program once it has accepted its arguments."""


@pytest.fixture
def accepts(monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(*given):
        raise Parsed(parse(*given))

    def accepts(program, words):
        monkeypatch.setattr(sys, "argv", words)
        monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        with pytest.raises(Parsed):
            program()

    return accepts


def write_readers_files(page):
    """Write the files that a reader of this page has by now."""
    Path("mine.yaml").write_text(examples("configuration.md", "yaml")[0])
    Path("local.yaml").write_text("memory_gb: 8")
    if page.stem == "tutorial":
        orders().to_csv("orders.csv", index=False)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["noisyrec", "init", "orders.csv"])
            commands.main()


def check_its_plan(arguments):
    command = snakemake_command(arguments)
    given = snakemake.cli.parse_args(command[command.index("--snakefile") :])[1]
    files = [Path(file) for file in given.configfile or [default_config()]]
    overrides = [one for one in given.config or [] if not one.startswith("device=")]
    config = check_config(config_values(files, overrides), files)
    plan = plan_study(config)
    assert plan.jobs("evaluate")
    if any(one.startswith("models=") for one in overrides):
        # An entry of `mechanisms` in the file would bring its own models along.
        [aggregate] = plan.jobs("aggregate")
        assert {run.cell.model for run in aggregate.spec.runs} <= {*config.models, *BASELINES}
    assert all(Path(target).is_relative_to(plan.folder) for target in given.targets or [])


@pytest.mark.parametrize(("page", "words"), list(shell_commands()))
def test_a_command_of_the_docs_is_planned_or_parsed(folder, monkeypatch, accepts, page, words):
    match words:
        case ["snakemake", *arguments] | ["noisyrec", "run" | "search", *arguments]:
            write_readers_files(page)
            check_its_plan(arguments)
        case ["noisyrec", *_]:
            for name in filter(re.compile(r"\w[\w.-]*").fullmatch, words[2:]):
                Path(name).touch()  # It may be a file that the command reads.
            accepts(commands.main, words)
        case ["python", "-c", code]:
            compile(code, page, "exec")
        case ["python", script, *_] if script.startswith("benchmarks/"):
            monkeypatch.syspath_prepend(ROOT / "benchmarks")
            accepts(lambda: runpy.run_path(str(ROOT / script), run_name="__main__"), words[1:])
        case ["make", *arguments]:
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        case [program, *_] if program in SET_UP or program.startswith(".ci/"):
            ours = [word for word in words if re.match(r"(\./|envs/|\.ci/)", word)]
            assert all((ROOT / word).exists() for word in ours)
        case _:
            pytest.fail("Teach this test to check that command.")


def anchors(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text(encoding="utf-8")))
    assert listed == {page.name for page in PAGES[2:]}
