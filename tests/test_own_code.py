"""A user's own model and mechanism. The examples are those of docs/extending.md."""

import re

import numpy as np
import pytest
from inprocess import plan, run
from samples import ROOT, orders

from noisyrec.errors import UserError

PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
SHOP = {
    "datasets": ["shop"],
    "sources": {"shop": {"path": "orders.csv", "min_user_interactions": 5}},
}


@pytest.fixture
def write(folder):
    orders().to_csv("orders.csv", index=False)

    def write(name="mine.py", text=None):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(
            text or "\n\n".join(re.findall(r"(?s)```python\n(.*?)```", PAGE))
        )

    return write


def test_the_documented_model_and_mechanism(write):
    write()
    found = run(
        **SHOP,
        models=["mine:PureSVD"],
        mechanisms=["mine:drop_rows"],
        epsilons=[1],
        hyperparameters={"mine:PureSVD": {"rank": "3"}},
        audit={"trials": 5000},
    )
    plain, private = found.files("training_data")
    assert len(private) == pytest.approx(len(plain) * np.e / (1 + np.e), rel=0.1)
    dense = plain.assign(one=1.0).pivot(index="user", columns="item", values="one").fillna(0)
    factors = np.linalg.svd(dense)[2][:3]
    expected = (dense @ factors.T @ factors).set_axis(dense.columns, axis=1).stack()
    scores = found.files("recommendations")[0].set_index(["user", "item"])["score"]
    np.testing.assert_allclose(scores, expected.reindex(scores.index, fill_value=0), atol=1e-4)
    assert found.value("audited_epsilon") > 6  # It never adds a row, so it hides nothing.


def test_own_code_and_the_modules_it_imports_are_in_the_digest(write):
    def trainings():
        study = plan(**SHOP, models=["mine.models:Flat", "Pop-B"])
        return [job.name for job in study.jobs("train")]

    model = "import helper\nfrom . import more\n"
    model += "class Flat:\n  def __init__(s, a, b): ...\n  def scores(s, u): ..."
    files = {
        "mine/__init__.py": "#",
        "mine/more.py": "#",
        "helper.py": "#",
        "mine/models.py": model,
    }
    for name, text in (files | {"unrelated.py": "#"}).items():
        write(name, text)
    own, built_in = trainings()
    for name, text in files.items():
        write(name, text + "\nCHANGED = 1")
        assert (trainings()[0] != own, trainings()[1]) == (True, built_in), name
        write(name, text)
    write("unrelated.py", "CHANGED = 1")
    assert trainings()[0] == own


@pytest.mark.parametrize(
    ("text", "study", "message"),
    [
        (None, {"models": ["mien:PureSVD"]}, "there is no module 'mien'"),
        (None, {"models": ["mine:PureSDV"]}, "Did you mean 'PureSVD'?"),
        (None, {"models": ["mine.py:a b"]}, "write `module:Name`"),
        (None, {"models": ["mine:drop_rows"]}, "should be a class with a method `scores`"),
        (None, {"models": ["Pop-B"], "mechanisms": ["mine:np"]}, "a function of (rows, epsilon"),
        (None, {"hyperparameters": {"mine:PureSVD": {"rnak": 2}}}, "Did you mean 'rank'?"),
        ("import nowhere", {}, "No module named 'nowhere' ("),
        ("def f(:", {}, "SyntaxError"),
        (
            "class PureSVD:\n  def __init__(s, a, b): ...\n  def scores(s, users): return [1]",
            {},
            "`scores` should return a dense array of shape",
        ),
        (
            "def bad(rows, epsilon, random): return rows.T",
            {"models": ["Pop-B"], "mechanisms": ["mine:bad"], "epsilons": [1]},
            "the mechanism should return a users x items matrix",
        ),
    ],
)
def test_a_mistake_in_own_code_gets_a_message(write, text, study, message):
    write(text=text)
    with pytest.raises(UserError, match=re.escape(message)):
        run(**SHOP | {"models": ["mine:PureSVD"]} | study)
