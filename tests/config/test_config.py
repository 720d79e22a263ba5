import re
import tomllib
from itertools import product
from pathlib import Path

import pytest
import yaml
from samples import ROOT

from noisyrec.config.check import check_config
from noisyrec.config.resolve import hyperparameters
from noisyrec.config.schema import Config, display_name
from noisyrec.config.yaml_file import read_config
from noisyrec.errors import UserError
from noisyrec.pipeline.runner.given_config import GivenConfig

MINIMAL = {"datasets": ["ml-100k"], "models": ["ENMF"], "epsilons": [1]}


@pytest.fixture
def check(folder, tmp_path):
    (tmp_path / "orders.csv").touch()

    def check(text="{}"):
        file = tmp_path / "mine.yaml"
        file.write_text(text)
        return check_config(MINIMAL | read_config(file), [file])

    return check


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epsilon: [1]", "unknown key 'epsilon'. Did you mean 'epsilons'?"),
        ("training: {patients: 5}", "training: unknown key 'patients'. Did you mean 'patience'?"),
        ("sources: {ml-1m: {pth: x}}", "sources.ml-1m: unknown key 'pth'. Did you mean 'path'?"),
        ("sources: {a: {columns: {usr: x}}}", "unknown key 'usr'. Did you mean 'user'?"),
        ("models: [MulVAE]", "unknown model 'MulVAE'. Did you mean 'MultVAE'?"),
        ("models: [enmf]", "Did you mean 'ENMF'?"),
        ("models: [BPR]", "Did you mean 'recbole.BPR'?"),
        ("models: [recbole.SASRek]", "Did you mean 'recbole.SASRec'?"),
        ("models: [recbole.RaCT]", "recbole.RaCT cannot run here: it trains in three"),
        ("models: ENMF", "models: should be a list, such as [ENMF]."),
        ("models: []", "models: should not be empty."),
        ("datasets: [ml1m]", "unknown dataset 'ml1m'. Did you mean 'ml-1m'?"),
        ("mechanisms: [onebit]", "Did you mean 'one-bit'?"),
        ("protocols: [xyz]", "unknown protocol 'xyz'. Valid: holdout"),
        ("epsilons: [1, -1]", "epsilons: should be greater than or equal to 0, not -1."),
        ("epsilons: [.nan]", "epsilons: should be"),
        ("epsilons: [true]", "epsilons: should be a number, not true."),
        ("epsilons: ['0,1']", "epsilons: should be a valid number"),
        ("seeds: 3", "seeds: should be a list"),
        ("k: 3\n\tseeds: [1]", "line 2: this is not valid YAML"),
        ("", "a config is made of `key: value` lines"),
        ("k: 0", "k: should be greater than or equal to 1, not 0."),
        ("k: 2.5", "k: should be a valid integer"),
        ("k: []", "k: should not be empty."),
        ("k: [10, 0]", "k: should be greater than or equal to 1, not 0."),
        ("k: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]", "k: should list at most 10, not 11."),
        ("lengths: [5]", "unknown key 'lengths'"),
        ("display_names: {ml100k: Films}", "unknown name 'ml100k'. Did you mean 'ml-100k'?"),
        ("display_names: {ENMF: ' '}", "display_names.ENMF: should not be empty."),
        (
            "models: [ENMF, EASE]\ndisplay_names: {ENMF: EASE}",
            "ENMF and EASE would both be shown as 'EASE'",
        ),
        ("k: 1\nk: 2", "line 2: 'k' is given twice"),
        ("holdout: {valid: 0.5, test: 0.5}", "valid + test should be below 1"),
        ("study: ../up", "'../up' cannot name a folder"),
        ("study: a <x> b", "study: Snakemake would take <x> in a folder's name"),
        ("study: _cache", "cannot name a folder"),
        (
            "hyperparameters: {ENMF: {embeding_size: 8}}",
            "hyperparameters.ENMF: unknown hyperparameter 'embeding_size'. Did you mean",
        ),
        ("hyperparameters: {ENFM: {}}", "Did you mean 'ENMF'?"),
        ("hyperparameters: {ml-1m: {LightGCN: {layers: 2}}}", "Did you mean 'n_layers'?"),
        ("hyperparameters: {ml-1m: {ENMF: 3}}", "ml-1m.ENMF: should hold `key: value` pairs"),
        ("hyperparameters: {recbole.BPR: {embedding: 8}}", "Did you mean 'embedding_size'?"),
        ("hyperparameters: {recbole.BPR: {learner: adamm}}", "should be 'adam'"),
        ("hyperparameters: {ENMF: {dropout_prob: 1}}", "dropout_prob: should be less than 1"),
        ("hyperparameters: {MultVAE: {latent_dimension: 7}}", "should be a multiple of 2"),
        ("datasets: [a]\nsources: {a: {path: order.csv}}", "order.csv. Did you mean 'orders.csv'?"),
        ("datasets: [a]\nsources: {a: {path: ~orders.csv}}", "Did you mean 'orders.csv'?"),
        ("temporal: {valid: '0001-01-01T00:00+01:00'}", "should be a share below 1, or a date"),
        ("datasets: [a]\nsources: {a: {path: .}}", "is a folder. Name the file"),
        ("datasets: [a]\nsources: {a: {threshold: 3}}", "sources.a: add `path`"),
        ("datasets: [ml-1m]\nsources: {ml-1m: {path: .}}", "there is no file"),
        ("datasets: [ml-1m]\nsources: {ml1m: {path: .}}", "Did you mean 'ml-1m'?"),
        ("sources: {ml-100k: {threshold: avg}}", "should be mean, none or a number, not 'avg'"),
        ("sources: {ml-100k: {bins: {age: [30, 20]}}}", "bins.age: should list the bins' lower"),
        ("sources: {ml-100k: {feedback: counts}}", "remove `feedback`"),
        ("sources: {a: {train: orders.csv}}", "give either `path`, or `train` and `test`"),
        ("sources: {a: {path: orders.csv, header: false}}", "number the columns"),
        ("sources: {a: {columns: {rating: x, count: y}}}", "not both"),
        ("sources: {ml-100k: {users: people.csv}}", "sources.ml-100k.users: there is no file"),
        ("datasets: [a]\nsources: {a: {path: orders.csv, groups: [age]}}", "need `users`"),
        ("user_folds: {test_user: 5}", "Did you mean 'test_users'?"),
        ("rerankers: {calibrate: [0.5]}", "unknown re-ranker 'calibrate'. Did you mean"),
        ("rerankers: {xquad: [2]}", "should be less than or equal to 1"),
        ("mask: true", "should be 'perturbed' or 'original'"),
        ("audit: {trials: 0}\nreport: {epsilon_axis: audited}", "needs the audit"),
        ("tuning: {ENFM: default}", "Did you mean 'ENMF'?"),
        ("tuning: {Pop-B: default}", "tuning.Pop-B: should be lists of values"),
        ("tuning: {ENMF: {embedding_size: 8}}", "should be a list of values to try"),
        ("tuning: {ENMF: {embeding_size: [8]}}", "Did you mean 'embedding_size'?"),
        ("tuning: {ENMF: {dropout_prob: [0.5, 1]}}", "dropout_prob: should be less than 1"),
    ],
)
def test_a_mistake_gets_one_short_message(check, text, message):
    with pytest.raises(UserError, match=re.escape(message)) as raised:
        check(text)
    assert "mine.yaml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_k_is_one_length_or_several_of_which_the_first_leads(check):
    assert check("k: 5").lengths == check("k: [5]").lengths == [5]
    several = check("k: [20, 10, 20]")
    assert (several.k, several.lengths) == (20, [20, 10])


def test_a_display_name_keeps_a_mechanisms_parameters_unless_it_names_them():
    names = {"targeted": "Ours", "targeted(beta=0.6)": "Ours, strong"}
    assert display_name(names, "targeted(beta=0.3)") == "Ours (beta=0.3)"
    assert display_name(names, "targeted(beta=0.6)") == "Ours, strong"
    assert display_name(names, "one-bit") == "one-bit"


def test_three_keys_are_enough(check):
    config = check("hyperparameters:\nsources:")
    assert (config.study, config.k, config.seeds, config.training.patience) == (
        "mine",
        10,
        [0, 1, 2],
        50,
    )


def test_epsilons_are_values_not_spellings(check):
    assert check("epsilons: [1e-1, 1, 1.0, 1e0, .inf, 5, -0.0]").epsilons == [5, 1, 0.1, 0]
    assert check("epsilons: []").epsilons == []


def test_hyperparameters_stack(check):
    config = check(
        "sources: {shop: {path: orders.csv}}\n"
        "hyperparameters:\n"
        "  ml-1m: {ENMF: {embedding_size: 8}}\n"
        "  ENMF: {embedding_size: 16, learning_rate: 1e-4}\n"
    )
    names = ("embedding_size", "learning_rate", "negative_weight", "padding_term")
    found = {
        dataset: [hyperparameters(config, dataset, "ENMF")[name] for name in names]
        for dataset in ("ml-1m", "ml-100k", "shop")
    }
    assert found == {
        "ml-1m": [8, 1e-4, 0.25, False],
        "ml-100k": [16, 1e-4, 0.25, False],
        "shop": [16, 1e-4, 0.25, False],
    }


def test_recboles_twin_of_a_model_gets_its_presets(check):
    ours, theirs = (
        hyperparameters(check(), "ml-1m", name) for name in ("MultVAE", "recbole.MultiVAE")
    )
    assert ours.items() <= theirs.items()
    assert theirs["train_neg_sample_args"] == {"distribution": "uniform", "sample_num": 1}


def test_the_papers_study_spells_out_the_presets(check):
    path = ROOT / "studies" / "muellner2024.yaml"
    study = check_config(yaml.safe_load(path.read_bytes()), [path])
    padded = check("hyperparameters: {ENMF: {padding_term: true}}\n")
    for cell in product(study.datasets, study.models):
        assert hyperparameters(study, *cell) == hyperparameters(padded, *cell)
    assert study.mask == "perturbed"


def test_cheap_models_get_five_seeds_and_the_mask_is_the_true_one(folder):
    def checked(model):
        return check_config(
            {"datasets": ["ml-100k"], "models": [model], "epsilons": []}, [folder / "a"]
        )

    assert (len(checked("EASE").seeds), len(checked("ENMF").seeds)) == (5, 3)
    assert checked("EASE").mask == "original"


def test_every_key_is_documented():
    page = "".join(
        (ROOT / "docs" / name).read_text(encoding="utf-8")
        for name in ("configuration.md", "own-data.md", "items.md", "running.md")
    )
    schema = Config.model_json_schema()
    keys = [key for part in (schema, *schema["$defs"].values()) for key in part["properties"]]
    assert [key for key in keys if not re.search(rf"`[^`]*\b{key}\b[^`]*`", page)] == []


def test_the_conda_environment_has_the_pinned_version_of_each_dependency():
    pins = (ROOT / "envs" / "requirements.txt").read_text().splitlines()
    conda = yaml.safe_load((ROOT / "envs" / "environment.yaml").read_bytes())["dependencies"][-1][
        "pip"
    ]
    assert set(conda) <= set(pins)
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    conda_names, names = (
        {re.split("[=<>]", line)[0].lower() for line in lines} for lines in (conda, needed)
    )
    assert conda_names == names


def test_a_config_that_was_set_in_python_is_written_with_its_infinite_values(check):
    config = check("mechanisms: [one-bit: {epsilons: [.inf, 2]}]")
    given = object.__new__(GivenConfig)
    vars(given).update(files=[], overrides=[], _is_in_files=False, _typed_in=Path.cwd())
    Path("results/mine").mkdir(parents=True)
    _, file = given.arguments(config)
    assert read_config(Path(file))["mechanisms"] == [{"one-bit": {"epsilons": [float("inf"), 2]}}]
