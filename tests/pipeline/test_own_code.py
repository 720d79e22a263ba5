"""A user's own model, mechanism and metric. The examples are those of docs/extending.md."""

import re

import numpy as np
import pytest
from inprocess import plan, run
from samples import SHOP, examples

from noisyrec.errors import UserError
from noisyrec.pipeline.tables import records


@pytest.fixture
def write(shop):
    def write(name="mine.py", text=None):
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text(text or "\n\n".join(examples("extending.md")))

    return write


def test_the_documented_model_and_mechanism(write):
    write()
    found = run(
        "audit",
        **SHOP,
        models=["mine:PureSVD"],
        mechanisms=["mine:drop_rows"],
        epsilons=[1],
        hyperparameters={"mine:PureSVD": {"rank": "3"}},
        audit={"trials": 5000},
    )
    plain, private = found.each("perturb", "training_data.parquet")
    assert len(private) == pytest.approx(len(plain) * np.e / (1 + np.e), rel=0.1)
    dense = plain.assign(one=1.0).pivot(index="user", columns="item", values="one").fillna(0)
    factors = np.linalg.svd(dense)[2][:3]
    expected = (dense @ factors.T @ factors).set_axis(dense.columns, axis=1).stack()
    lists = found.stored("recommend", "recommendations.parquet")
    scores = lists.set_index(["user", "item"])["score"]
    np.testing.assert_allclose(scores, expected.reindex(scores.index, fill_value=0), atol=1e-4)
    audit = found.stored("audit", "audit.parquet").set_index("profile")["audited_epsilon"]
    assert audit["median"] > 6  # It never adds a row, so it hides nothing.


def test_a_parameter_that_no_config_can_hold_keeps_its_default(write):
    write(
        text="import numpy as np\n"
        "class M:\n"
        "  def __init__(s, rows, random, kind=np.int8, _by=2, model_config=3, plus=4):\n"
        "    s.row = np.full(rows.shape[1], kind(1.5) * _by * model_config + plus)\n"
        "  def scores(s, users): return np.tile(s.row, (len(users), 1))\n"
    )
    found = run("recommend", **SHOP, models=["mine:M"], hyperparameters={"mine:M": {"plus": 1}})
    assert set(found.stored("recommend", "recommendations.parquet")["score"]) == {7}
    with pytest.raises(UserError, match=r"M\.kind: should hold only numbers, texts"):
        plan(**SHOP, models=["mine:M"], hyperparameters={"mine:M": {"kind": {b"bytes"}}})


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
        ("import sys; sys.exit('why')", {}, "importing mine called sys.exit('why')"),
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
        *(
            (
                f"def bad(rows, epsilon, random): return rows.toarray() + {noise}",
                {"models": ["Pop-B"], "mechanisms": ["mine:bad"], "epsilons": [1]},
                message,
            )
            for noise, message in [
                ("random.laplace(size=rows.shape)", "made every cell a row"),
                ("float('nan')", "returned NaN"),
            ]
        ),
        *(
            (
                f"def bad(lists, split): return {value}",
                {"models": ["Pop-B"], "metrics": ["mine:bad"]},
                message,
            )
            for value, message in [
                ("0.5", "mine:bad: it should return a Series or a dict by user"),
                ("lists['score']", "a value for 0, which is no user"),
                ("{'7': 'high'}", "a number for each user"),
            ]
        ),
        (None, {"metrics": ["hitrate"]}, "Did you mean 'hit_rate'?"),
        (None, {"mechanisms": [{"mine:drop_rows": {"spare": 1}}]}, "Did you mean 'spared'?"),
        (None, {"mechanisms": [{"mine:drop_rows": {"spared": "x"}}]}, "spared: should be a valid"),
        (
            None,
            {"mechanisms": [{"mine:drop_rows": {"spared": []}}]},
            "should be a number or a text",
        ),
        (None, {"mechanisms": [{"one-bit": {"models": ["Pop"]}}]}, "unknown model 'Pop'"),
        (None, {"mechanisms": [["one-bit"]]}, "should list names, or entries like"),
        (
            "def f(rows, epsilon, random, share): ...",
            {"models": ["Pop-B"], "mechanisms": ["mine:f"]},
            "it needs `share`",
        ),
        (None, {"models": ["__main__:Model"]}, "Move it to a module"),
    ],
)
def test_a_mistake_in_own_code_gets_a_message(write, text, study, message):
    write(text=text)
    with pytest.raises(UserError, match=re.escape(message)):
        run(**SHOP | {"models": ["mine:PureSVD"]} | study)


def test_parameters_are_axes_and_an_entry_has_its_own_epsilons_and_models(write):
    write()
    own = {"spared": [0.5, "1e0", 1], "epsilons": [0], "models": ["II-B"]}
    study = SHOP | {"models": ["Pop-B"], "epsilons": [2], "mask": "original"}
    found = run("recommend", **study, mechanisms=["one-bit", {"mine:drop_rows": own}])
    assert [[*one.cell[2:5]] for one in found.plan.jobs("aggregate")[0].spec.runs] == [
        ["Pop-B", "none", np.inf],
        ["Pop-B", "one-bit", 2],
        ["II-B", "none", np.inf],
        ["II-B", "mine:drop_rows(spared=0.5)", 0],
        ["II-B", "mine:drop_rows(spared=1)", 0],
    ]
    true, _, most, every = map(len, found.each("perturb", "training_data.parquet"))
    assert (most, every) == (pytest.approx(0.75 * true, rel=0.1), true)


def test_a_mechanism_may_take_any_keyword_arguments(write):
    write(text="def f(rows, epsilon, random, **given): return rows[:, ::given['step']]")
    mechanisms = [{"mine:f": {"step": [1, -1]}}]
    found = run("perturb", **SHOP, models=["Pop-B"], epsilons=[1], mechanisms=mechanisms)
    true, same, mirrored = found.each("perturb", "training_data.parquet")
    assert (same.equals(true), mirrored.equals(true)) == (True, False)


def test_a_metric_gets_groups_intervals_and_tests_and_trains_nothing(write):
    write()
    study = SHOP | {"models": ["II-B"], "epsilons": [1], "k": 3}
    run("evaluate", **study)
    found = run(**study, metrics=["mine:novelty", "hit_rate"])
    assert {job.rule for job in found.ran} == {"evaluate", "aggregate"}
    split, lists = found.files("split")[1], found.files("recommendations")[1].query("rank <= 3")
    users = split.groupby("item").size()
    expected = np.log2(40 / users[lists["item"]]).groupby(lists["user"].to_numpy()).mean().mean()
    low, value, high = (
        found.value("mine:novelty", epsilon=1, column=name)
        for name in ("ci_low", "value", "ci_high")
    )
    assert low < value == pytest.approx(expected)
    assert value < high
    assert found.value("mine:novelty", "activity=low", epsilon=1) > 0
    tests = found.table("significance").query("metric == 'mine:novelty'")
    assert set(tests["test"]) == {"wilcoxon", "kruskal-wallis"}
    per_user = found.table("per_user")
    assert (per_user["hit_rate"] == (per_user["recall"] > 0)).all()


def test_a_torch_model_stops_early_and_its_best_epoch_is_scored(write):
    write()
    found = run(**SHOP, models=["mine:Autoencoder"], training={"patience": 3})
    [row], curve = found.table("runs").itertuples(), found.table("learning_curves")
    assert row.epochs == row.best_epoch + 4
    assert found.value("valid_recall") == pytest.approx(curve["valid_recall"].max(), abs=1e-4)
    assert plan(**SHOP, models=["mine:Autoencoder"], device="cuda").jobs("train")[0].uses_gpu


def test_a_model_cannot_change_our_arrays(write):
    honest = "class M:\n  def __init__(s, rows, random): s.x = rows.toarray() @ (rows.T @ rows)\n"
    honest += "  def scores(s, users):\n    found = s.x[users]\n    {}\n    return found"
    lists = []
    for line in ("pass", "users[:] = 0"):
        write(text=honest.format(line))
        found = run("recommend", **SHOP, models=["mine:M"])
        lists.append(found.stored("recommend", "recommendations.parquet"))
    assert lists[0].equals(lists[1])


def test_the_notice_on_the_mask_follows_the_outputs_density(write):
    write(text="def f(rows, e, random, p): return rows + (random.random(rows.shape) < p)")
    mechanisms = [{"mine:f": {"p": [0.002, 0.2]}}]
    found = run(
        "perturb", **SHOP, models=["Pop-B"], mechanisms=mechanisms, epsilons=[1], mask="perturbed"
    )
    [notice] = records.notices(found.plan.jobs("aggregate")[0].spec)
    assert "Recall under mine:f(p=0.2) is overstated" in notice.text


ECHO = """
import numpy as np
import noisyrec

class AtOnce:
    def __init__(self, rows, random):
        self.rows = rows

    def scores(self, users):
        return np.where(self.rows[users].toarray(), 1, -np.inf)

class ByEpochs(AtOnce, noisyrec.EpochModel):
    def train_epoch(self):
        return 0
"""


def test_repeating_the_noise_earns_no_validation_recall_but_under_the_papers_rule(write):
    write(text=ECHO)
    found = run(
        "evaluate",
        **SHOP,
        models=["mine:AtOnce", "mine:ByEpochs"],
        mechanisms=["one-bit", "randomized-response"],
        epsilons=[0],
        training={"epochs": 1},
        mask="perturbed",
    )
    study = found.plan.jobs("aggregate")[0].spec
    runs = records.trainings(study.runs)["runs"].query("valid_recall > 0")
    assert runs[["model", "mechanism"]].to_numpy().tolist() == [["mine:ByEpochs", "one-bit"]]
    earning = [one for at, one in enumerate(study.runs) if found.mean("valid_recall", at) > 0]
    assert {one.cell.mechanism for one in earning} == {"one-bit"}


COPY_OF_ONE_BIT = """
from noisyrec.privacy.mechanisms.mechanism import Traits
from noisyrec.privacy.mechanisms.one_bit import one_bit

def undeclared(rows, epsilon, random):
    return one_bit(rows, epsilon, random)

@Traits(fakes_count_in_validation=True)
def copy(rows, epsilon, random):
    return one_bit(rows, epsilon, random)
"""


def test_a_copy_of_one_bit_gives_enmf_its_figures_exactly(write):
    write(text=COPY_OF_ONE_BIT)
    found = run(
        "evaluate",
        **SHOP,
        models=["ENMF"],
        mechanisms=["one-bit", "mine:copy", "mine:undeclared"],
        epsilons=[0.5],
        training={"epochs": 15, "patience": 3},
    )
    for rule, name in (("evaluate", "per_user.parquet"), ("train", "curve.parquet")):
        tables = (
            table.drop(columns="seconds", errors="ignore") for table in found.each(rule, name)
        )
        _, ours, copy, undeclared = tables
        assert len(ours)
        assert copy.equals(ours)
        assert not undeclared.equals(ours)
