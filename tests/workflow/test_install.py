"""A new user's path: an installed package, their own files, and the commands of the guide."""

import ast
import os
import re
import shlex
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from samples import ROOT, examples, orders, two_tastes
from workspace import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def home(tmp_path):
    """A folder outside the checkout, where `noisyrec` is what a wheel holds."""
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    zipfile.ZipFile(*tmp_path.glob("*.whl")).extractall(tmp_path / "site")
    space = Workspace(tmp_path / "my data")
    space.checkout = space.folder
    space.environment["PYTHONPATH"] = str(tmp_path / "site")
    space.environment["PATH"] = os.pathsep.join(
        [str(space.command()[0].parent), os.environ["PATH"]]
    )
    return space


def test_the_guide_leads_from_a_csv_file_to_a_served_list(home, tmp_path):
    rows = orders().set_axis(["customer", "sku", "stars"], axis=1).assign(date="2024-03-01")
    rows["sku"] = rows["sku"].replace("x0", "A-12")
    rows.to_csv(home.folder / "orders.csv", index=False)
    users = rows[["customer"]].drop_duplicates().assign(gender=[*"FM"] * 20, age=range(20, 60))
    users.to_csv(home.folder / "customers.csv", index=False)
    items = rows[["sku"]].drop_duplicates().assign(brand=["Acme", "Best", "Core"] * 20)
    items.to_csv(home.folder / "products.csv", index=False)
    commands = "".join(examples("tutorial.md", "sh")).splitlines()
    init, run, status, release, served = (home.call(shlex.split(command)) for command in commands)

    assert f"orders.csv holds ratings: {len(rows):,} rows, 40 users, 60 items." in init
    assert "Groups: gender, age." in init
    results = home.folder / "results" / "orders"
    assert run.splitlines()[-1] == f"Report: {results / 'report.html'}"
    assert (results / "figures" / "figure1_recall.png").exists()
    assert "Study orders" in status
    [account] = pd.read_parquet(results / "datasets.parquet").itertuples()
    assert f"{account.rows_below_threshold:,}  below the threshold" in init
    assert f"{account.interactions:,}  kept" in init
    assert "gender=F" in set(pd.read_parquet(results / "summary.parquet")["group"])
    assert "Released Hybrid on orders, with 60 items" in release
    assert len(set(ast.literal_eval(served)) & set(rows["sku"])) == 10
    where = home.call([sys.executable, "-c", "import noisyrec; print(noisyrec.__file__)"])
    assert where.startswith(str(tmp_path / "site"))

    written = (home.folder / "config.yaml").read_text()
    assert "--configfile orders.yaml" in home.call(shlex.split(commands[0]))
    assert "exists already" in home.call(shlex.split(commands[0]), succeeds=False)
    assert (home.folder / "config.yaml").read_text() == written


def test_a_new_user_releases_the_decision_with_one_answer_about_the_catalogue(home):
    users, items = two_tastes(1500, 60)[0].nonzero()
    pd.DataFrame({"user": users, "item": items}).to_csv(home.folder / "ratings.csv", index=False)
    genres = pd.DataFrame({"item": range(60), "genre": ["even", "odd"] * 30})
    genres.to_csv(home.folder / "items.csv", index=False)
    [steps] = (block for block in examples("../README.md", "sh") if "pip install /" in block)
    init, run, release = (shlex.split(line, comments=True) for line in steps.splitlines()[1:])
    quick = ["--config", "models=[Hybrid]", "mechanisms=[central-user]", "seeds=[0]", "attacks=[]"]
    quick += ["epsilons=[2.34]"]

    assert "public_catalogue" in home.call([*init, "--items", "items.csv"])
    assert "write `public_catalogue: true`" in home.call([*run, *quick])
    assert "write `public_catalogue: true`" in home.call([*release, *quick], succeeds=False)
    config = home.folder / "config.yaml"
    config.write_text(config.read_text().replace("release:", "release:\n  public_catalogue: true"))
    said = home.call([*release, *quick])
    assert "Released Hybrid on ratings, with 60 items, for a whole user at ε = 2.34" in said
    assert "release 1 in ledger.json, of 12 planned" in said


def test_own_code_tuning_folds_and_reranking_run_through_snakemake(tmp_path):
    space = Workspace(tmp_path)
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    examples = re.findall(r"(?s)```python\n(.*?)```", page)
    (tmp_path / "mine.py").write_text("\n".join(one for one in examples if "torch" not in one))
    ran = space.gather(
        protocols=["user-folds"],
        user_folds={"folds": 1},
        models=["mine:PureSVD", "Pop-C"],
        mechanisms=["mine:drop_rows"],
        tuning={"mine:PureSVD": {"rank": [2, 4]}},
        rerankers={"xquad": [0.5]},
        audit={"trials": 100},
    )
    assert [len(ran[rule]) for rule in ("train", "tune", "rerank", "audit")] == [4, 1, 2, 1]
    assert space.table("summary").query("metric == 'mrr' and group == 'all'")["value"].min() > 0
    assert "Notice: Pop-C is left out on shop" in space.printed
