"""`noisyrec release`, in this process. Its noise has no seed, so the margins are wide."""

import json
import math
import shlex
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import inprocess
import numpy as np
import pandas as pd
import pytest
import yaml
from samples import ROOT, examples, matrix, score_everyone, two_tastes
from scipy.stats import kstest, norm

import noisyrec
from noisyrec import cli
from noisyrec.config.lookup import model_named
from noisyrec.data.items.public_items import PublicItems
from noisyrec.errors import UserError
from noisyrec.privacy.checks.replay import replay_check
from noisyrec.release import command, ledger
from noisyrec.release.private_catalogue import MAX_VOTES, threshold
from noisyrec.release.rankers import ranker_of
from noisyrec.release.secure import SecureBudget, rho_for
from noisyrec.release.training import fit

ROWS = two_tastes(600, 30)[0]
IDS = [f"sku-{number:02}" for number in range(30)]
LISTED = {"items": "items.csv", "features": {"genre": "category"}}
MODELS = ["Hybrid", "Content", "EASE", "iALS"]
HISTORIES = [["sku-02", "sku-04"], ["sku-07", "unknown"], IDS[:25], []]


def configure(source=LISTED, **more):
    values = {"datasets": ["shop"], "sources": {"shop": {"path": "orders.csv"} | source}}
    values |= {"models": ["Hybrid"], "mechanisms": ["central-user"], "epsilons": [4]} | more
    Path("config.yaml").write_text(yaml.safe_dump(inprocess.QUICK | values))
    return values


@pytest.fixture
def release(folder, monkeypatch, capsys):
    users, items = ROWS.nonzero()
    rows = pd.DataFrame({"user": [f"person{user}" for user in users], "item": np.take(IDS, items)})
    rows.loc[len(rows)] = "person0", "only-mine"
    rows.to_csv("orders.csv", index=False)
    genres = {"item": [*IDS, "unsold"], "genre": np.resize(["even", "odd"], 31), "cost": "secret"}
    pd.DataFrame(genres).to_csv("items.csv", index=False)
    configure()

    def release(arguments):
        """What it prints, or its error."""
        monkeypatch.setattr(sys, "argv", ["noisyrec", "release", *shlex.split(arguments)])
        try:
            cli.main()
        except SystemExit as error:
            return str(error)
        return capsys.readouterr().out

    return release


def card(folder):
    return json.loads(Path(folder, "card.json").read_bytes())


def everything_in(folder):
    assert {file.name for file in Path(folder).iterdir()} == {
        *("model.json", "items.parquet", "card.json", "card.html")
    }
    texts = [file.read_text() for file in Path(folder).iterdir() if file.suffix != ".parquet"]
    return "".join(texts) + pd.read_parquet(Path(folder, "items.parquet")).to_csv()


@pytest.mark.parametrize("model", MODELS)
def test_a_release_learns_the_tastes_and_scores_as_the_docs_say(release, model):
    assert "Released" in release(f"--to out --model {model} --epsilon 8")
    served, documented = noisyrec.load_release("out"), {}
    exec(examples("release.md")[0], documented)
    lists = served.recommend(HISTORIES, k=5)
    assert lists == [served.recommend(history, k=5) for history in HISTORIES]
    assert lists == [documented["recommend"]("out", history, 5) for history in HISTORIES]
    assert all(len(found) == 5 for found in lists)
    assert not any(set(found) & set(own) for found, own in zip(lists, HISTORIES, strict=True))
    assert [served.items.index(found[0]) % 2 for found in lists[:2]] == [0, 1]
    assert served.items == [*IDS, "unsold"]
    assert not any(word in everything_in("out") for word in ("person0", "only-mine", "secret"))
    stated = [card("out")[key] for key in ("epsilon", "delta", "unit", "model", "total_epsilon")]
    epsilon = 0 if model == "Content" else 8
    assert stated == [epsilon, 1e-5, "user", model, pytest.approx(epsilon)]


def test_without_an_items_file_the_catalogue_is_chosen_privately_and_two_releases_differ(release):
    configure({})
    for name in ("a", "b"):
        assert "choosing the catalogue" in release(f"--to {name} --model EASE --epsilon 6")
        assert noisyrec.load_release(name).items == IDS
        assert "only-mine" not in everything_in(name)
    first, second = (pd.read_parquet(f"{name}/items.parquet")["counts"] for name in "ab")
    assert (first != second).all()
    assert 6 < card("b")["total_epsilon"] < 12


@pytest.mark.parametrize("votes", [1, 7, MAX_VOTES])
def test_one_users_items_pass_the_catalogues_threshold_with_a_chance_of_at_most_delta(votes):
    passes = norm.sf(threshold(3, 1e-8), 1 / math.sqrt(votes), 3)
    assert votes * passes <= 1e-8
    assert votes < MAX_VOTES or votes * passes > 0.99e-8


def test_the_noise_has_its_stated_scale_and_opendp_charges_no_more_than_the_budget():
    budget = SecureBudget(1, 1e-5)
    noised = budget.release(np.full(10_000, 5), sensitivity=2, share=0.25)
    # zCDP takes 4.05 where the exact Gaussian curve takes 3.73.
    assert kstest(noised, norm(5, 2 * 2 * 4.05).cdf).pvalue > 1e-9
    assert noised.std() == pytest.approx(2 * 2 * 4.05, rel=0.045)
    budget.release(np.zeros(1), sensitivity=1, share=0.75)
    assert 0.99 < budget.charged_rho / rho_for(1, 1e-5) <= 1
    assert 0.999 < budget.spent() <= 1
    with pytest.raises(UserError, match="not made of rounded parts"):
        SecureBudget(1, 1e-5).release(np.full(1, 0.1), sensitivity=1, share=1)


@pytest.mark.parametrize("name", ["Hybrid", "EASE", "iALS"])
def test_the_release_passes_the_replay_check_and_serves_what_its_model_scores(name):
    model = model_named(name).private.abilities
    public = PublicItems(pd.DataFrame(index=pd.Index(IDS)), matrix(np.eye(2)[np.arange(30) % 2]))

    def train(rows, valid, budget):
        return fit(model, {}, public, rows, budget, np.random.default_rng(0))

    def secure(epsilon, delta, *_):
        return SecureBudget(epsilon, delta, users=600)

    assert 2 < replay_check(train, ROWS, ROWS, 8, 1e-5, "user", 0, secure) <= 8
    trained, profiles = train(ROWS, None, secure(8, 1e-5)), ROWS[:20]
    served, studied = (
        np.where(profiles.toarray(), -np.inf, scores).argmax(axis=1)
        for scores in (
            ranker_of(trained).scores(profiles),
            score_everyone(trained.for_profiles(profiles), profiles),
        )
    )
    assert (served == studied).mean() >= 0.9  # Two scores may tie to rounding.


def entry(epsilon):
    return ledger.Entry("shop", "", "", "EASE", epsilon, 1e-5, rho_for(epsilon, 1e-5), 0)


@pytest.mark.parametrize(
    ("count", "epsilon", "total"), [(2, 2, 2.95), (3, 2, 3.72), (12, 1, 4.02), (12, 1.91, 8)]
)
def test_releases_add_up_as_gaussian_ones_do(count, epsilon, total):
    # A little less: each has the noise that zCDP asks for, which is more than the exact curve's.
    assert 0.98 * total < ledger.total_epsilon([entry(epsilon)] * count, 1e-5) < total + 0.005


def test_commands_at_once_never_pass_the_limit(folder):
    def charged(_):
        try:
            return bool(ledger.charge(folder / "ledger.json", entry(2), 4))
        except UserError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(charged, range(8))) == len(ledger.read(folder / "ledger.json")) == 3
    assert len(ledger.charge(folder / "ledger.json", replace(entry(4), dataset="other"), 4)) == 1


def test_the_ledger_counts_a_crash_and_says_what_is_left(release, monkeypatch):
    configure(release={"total_epsilon": 3.5})
    with monkeypatch.context() as patch:
        patch.setattr(command, "write_card", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            release("--to crashed --model EASE --epsilon 2")
    assert not [path for path in Path().iterdir() if path.is_dir()]
    assert "release 2 of shop" in release("--to second --model EASE --epsilon 2")
    left = release("--to third --model EASE --epsilon 2").split("--epsilon ")[1].split()[0]
    assert "Released" in release(f"--to third --model EASE --epsilon {left}")
    assert 3.49 < card("third")["total_epsilon"] <= 3.5
    Path("ledger.json").write_text("{")
    assert "ledger.json is damaged" in release("--to fourth --model EASE --epsilon 0.1")


def test_planned_releases_fill_the_total(release):
    configure(release={"total_epsilon": 8})
    assert "can have ε = 1.9" in release("--to out --model EASE --epsilon 2 --releases 12")
    release("--to out --model EASE --releases 12")
    assert ledger.total_epsilon(ledger.read(Path("ledger.json")) * 12, 1e-5) == pytest.approx(8)


@pytest.mark.parametrize(
    ("source", "more", "arguments", "words"),
    [
        ({"feedback": "counts"}, {}, "--model EASE --epsilon 1", "`threshold: 4`"),
        ({"min_item_interactions": 2}, {}, "--model EASE --epsilon 1", "min_item_interactions: 0"),
        ({}, {"delta": 0.01}, "--model EASE --epsilon 1", "above one over the number of users"),
        ({}, {"tuning": {"iALS": "default"}}, "--model iALS --epsilon 1", "from true rows"),
        ({}, {"release": {"ledger": "results/l"}}, "--model EASE --epsilon 1", "gets deleted"),
        ({}, {}, "--model MultVAE --epsilon 1", "holds for continuous noise"),
        ({}, {}, "--model Pop-B --epsilon 1", "--model takes Hybrid"),
        ({}, {}, "--model Content", "needs `items` and `features`"),
        ({}, {}, "--model EASE", "needs an --epsilon"),
        ({}, {}, "--model EASE --epsilon 11", "above `report.max_epsilon`"),
        ({}, {}, "--model EASE --epsilon nan", "a finite number"),
        ({}, {}, "--model EASE --epsilon 1 --to orders.csv", "replaces nothing"),
        ({}, {}, "--model EASE --epsilon 1 --to .", "replaces nothing"),
        ({}, {}, "", "has not run"),
    ],
)
def test_a_refusal_names_its_fix_and_spends_nothing(release, source, more, arguments, words):
    configure(source, **more)
    assert words in release(f"--to out {arguments}")
    assert not Path("ledger.json").exists()
    assert not Path("out").exists()


def test_the_decision_is_released_only_while_it_holds_for_a_whole_user(release):
    def after(**more):
        inprocess.run(**configure(**more))
        return release("--to out")

    assert "ship none" in after(report={"max_epsilon": 1})
    assert "protects one interaction" in after(
        mechanisms=["central-interaction"], epsilons=[1], report={"max_epsilon": 99}
    )
    forecast = [{"central-user": {"more_users": 10}}]
    assert "ship none" in after(mechanisms=forecast, epsilons=[0.1], report={"max_epsilon": 99})
    configure()
    assert "has changed since" in release("--to out")
    said = after(mechanisms=["distributed-user"], report={"trust_server": False})
    assert "central by nature" in said
    assert "In the study, this model lost" in said
    assert [card("out")[key] for key in ("model", "epsilon")] == ["Hybrid", 4]
    assert "study of the same users" in Path("out/card.html").read_text()


def test_a_release_of_format_1_gives_its_stored_lists_without_torch_or_snakemake(folder):
    with tarfile.open(ROOT / "tests" / "stored" / "release-format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    code = (
        "import json, sys, noisyrec\n"
        f"releases = map(noisyrec.load_release, {MODELS})\n"
        f"print(json.dumps([one.recommend({HISTORIES}, 5) for one in releases]))\n"
        "assert not {'torch', 'snakemake'} & set(sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert json.loads(found) == json.loads(Path("lists.json").read_bytes())

    served = noisyrec.load_release("EASE")
    assert served.card["model"] == "EASE"
    for misuse, words in [(("sku-01",), "a list of ids"), (([], 0), "k should be")]:
        with pytest.raises(UserError, match=words):
            served.recommend(*misuse)
    file = Path("EASE/items.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    for name, words in [("EASE", "is damaged"), ("absent", "holds no release")]:
        with pytest.raises(UserError, match=words):
            noisyrec.load_release(name)
