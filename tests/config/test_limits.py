"""A value or a study that cannot run is refused before any work, and those at the limits run."""

import re
from pathlib import Path

import pytest
from inprocess import run
from samples import orders

from noisyrec.config.check import check_config
from noisyrec.config.lookup import model_named
from noisyrec.config.names import MODELS
from noisyrec.config.yaml_file import config_values
from noisyrec.errors import UserError
from noisyrec.models.recbole import settings as recbole

MINIMAL = {"datasets": ["ml-100k"], "models": ["ENMF"], "epsilons": [1]}
MANY = str(list(range(1, 2001)))
GRID = ", ".join(
    f"{name}: {MANY}" for name in ("embedding_size", "train_batch_size", "negative_weight")
)


@pytest.fixture
def check(folder):
    def check(text):
        file = Path("mine.yaml")
        file.write_text(text, encoding="utf-8")
        return check_config(MINIMAL | config_values([file]), [file])

    return check


def assert_refused(check, text, message):
    with pytest.raises(UserError, match=re.escape(message)) as raised:
        check(text)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"seeds: [0, {2**64}]", f"seeds: should be less than or equal to {2**63 - 1}, not 18"),
        (f"seeds: [{2**63}]", "seeds: should be less than"),
        (f"k: {2**64}", "k: should be at most 1e+18"),
        ("holdout: {test: 1e-12}", "holdout.test: 1e-12 holds out nothing"),
        ("item_folds: {valid: 1e-12}", "item_folds.valid: 1e-12 holds out nothing"),
        ("temporal: {test: 1e-12}", "temporal.test: 1e-12 holds out nothing"),
        (
            f"audit: {{trials: {10**12}}}",
            "audit.trials: should be less than or equal to 100000000,",
        ),
        ("epsilons: [1e-300]", "epsilons: should be 0 or at least 1e-15"),
        (f"study: {'研' * 90}", "study: the name takes 270 bytes"),
        (
            "user_folds: {folds: 3000000}",
            "user_folds.folds: should be less than or equal to 1000, not 3000000",
        ),
        (
            f"epsilons: {MANY}\nseeds: {MANY}",
            "4,002,000 runs (2,001 pairs of a model and a privacy setting x 2,000 seeds), and",
        ),
        (
            f"protocols: [holdout, item-folds]\nitem_folds: {{folds: 999}}\nseeds: {MANY}",
            "(1,000 folds x 2 pairs of a model and a privacy setting x 2,000 seeds)",
        ),
        (f"rerankers: {{xquad: {[at / 16 for at in range(16)]}}}\nseeds: {MANY}", "68,000 runs"),
        (f"mechanisms: [one-bit: {{{GRID}}}]", "(8,000,000,001 pairs"),
        (f"mechanisms: [one-bit: {{{GRID}}}]\nepsilons: []", "(8,000,000,001 pairs"),
        (
            f"mechanisms: [one-bit: {{epsilons: {MANY}, models: [EASE, Pop-B]}}]\nseeds: {MANY}",
            "(4,003 pairs of a model and a privacy setting x 2,000 seeds)",
        ),
        ("mechanisms: [one-bit: {epsilons: [1e-300]}]", "should be 0 or at least 1e-15"),
        (f"decoys: {MANY}", "decoys: should be a valid integer, not [1, 2, 3, 4, 5, 6, ...]."),
        (f"k: {MANY}", "k: should list at most 10, not 2000."),
        (f"tuning: {{ENMF: {{{GRID}}}}}", "tuning: the grids take 8,000,000,000 trainings"),
    ],
    ids=lambda text: text[:30],
)
def test_a_study_past_a_limit_gets_one_line(check, text, message):
    assert_refused(check, text, message)


@pytest.mark.parametrize(
    ("model", "setting", "message"),
    [
        ("ENMF", "reg_weight: 1e300", "should be at most 1e+12, not 1e+300"),
        ("ENMF", "embedding_size: 1000000000", "should be at most 65536, not 1000000000"),
        ("MultVAE", "mlp_hidden_size: [1000000000]", "should be at most 65536"),
        ("MultVAE", "latent_dimension: 1000000000", "should be at most 65536"),
        ("LightGCN", "n_layers: 1000000000", "should be at most 100,"),
        ("MF-B", "passes: 1000000000", "should be at most 100000"),
        ("iALS", "sweeps: 1000000000", "should be at most 100000"),
        ("EASE", "reg_weight: 1e300", "should be at most 1e+30"),
        ("ENMF", "learning_rate: 1e-300", "should be at least 1e-30"),
        ("recbole.ItemKNN", "k: -5", "should be greater than or equal to 1, not -5"),
        ("recbole.ItemKNN", "k: 2.5", "should be a valid integer"),
        ("recbole.ItemKNN", "shrink: -1", "should be greater than or equal to 0"),
        ("recbole.EASE", "reg_weight: .nan", "should be a finite number"),
        ("recbole.EASE", "reg_weight: 1e300", "should be at most 1e+12"),
        ("recbole.BPR", "embedding_size: 1000000000", "should be at most 65536"),
        ("recbole.MultiVAE", "mlp_hidden_size: [600, 0]", "should be greater than or equal to 1"),
        ("recbole.NGCF", "node_dropout: 1", "should be less than 1"),
        ("recbole.LightGCN", "n_layers: 1000000", "should be at most 100"),
        ("recbole.ADMMSLIM", "k: 1000000000", "should be at most 100000"),
        ("recbole.SGL", "ssl_tau: 0", "should be greater than 0"),
        ("recbole.SGL", "type: edge", "should be 'ED', 'ND' or 'RW'"),
        ("recbole.FISM", "reg_weights: [0.1]", "should list 2 weights, not 1"),
    ],
)
def test_a_hyperparameter_past_its_limit_gets_one_line(check, model, setting, message):
    place = f"hyperparameters.{model}.{setting.partition(':')[0]}"
    assert_refused(check, f"hyperparameters: {{{model}: {{{setting}}}}}", f"{place}: {message}")


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("SimpleX", {"margin": -0.5, "negative_weight": 0.5, "gamma": 1.0}),
        ("NCEPLRec", {"beta": -0.5}),
        ("LightGCN", {"n_layers": 0, "reg_weight": 0.0}),
        ("MultiVAE", {"total_anneal_steps": 0, "mlp_hidden_size": [], "dropout_prob": 0.0}),
        ("ItemKNN", {"k": 10**9}),
    ],
)
def test_unusual_settings_that_recbole_runs_are_allowed(model, values):
    assert values.items() <= recbole.settings_of(model)(**values).model_dump().items()


def test_each_number_of_each_recbole_model_has_both_limits():
    for model in recbole.RUNNABLE:
        schema = recbole.settings_of(model)
        for key, default in schema().model_dump().items():
            if type(default) in (int, float, list):
                for wrong in (-(10**40), 10**40):
                    value = [wrong] * max(1, len(default)) if type(default) is list else wrong
                    with pytest.raises(ValueError, match=key):
                        schema(**{key: value})


def test_no_size_of_our_models_can_be_a_billion():
    """Those that only cap what the data has can be."""
    caps = ("neighbours", "train_batch_size", "max_items", "min_common_users", "anneal_steps")
    for model in (name for name in MODELS if not name.startswith(recbole.PREFIX)):
        schema = model_named(model).schema
        for key, field in schema.model_fields.items():
            if re.search(r"\bint\b", str(field.annotation)) and not key.endswith(caps):
                with pytest.raises(ValueError, match="should be at most"):
                    schema(**{key: [10**9] if isinstance(field.default, list) else 10**9})


def test_a_study_at_the_limits_runs(folder):
    orders().to_csv("orders.csv", index=False)
    results = run(
        study="研" * 85,
        datasets=["orders"],
        sources={"orders": {"path": "orders.csv", "min_user_interactions": 5}},
        models=["EASE-debiased"],
        mechanisms=["randomized-response"],
        epsilons=[1e-15],
        seeds=[2**63 - 1],
        split_seed=2**128,
        holdout={"valid": 1e-9, "test": 1e-9},
        k=10**18,
    )
    assert set(results.table("runs")["seed"]) == {2**63 - 1}
    assert set(results.table("per_user")["held_out"]) == {1}
    assert results.value("recall", mechanism="none") == 1
