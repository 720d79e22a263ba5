"""The ledger: it cannot be passed by accident, and it loses no budget to a foreseeable failure."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from releasing import UNLISTED, card, configure, entries, nothing_came_out
from samples import ROOT

import noisyrec
from noisyrec.config.release import Allowance
from noisyrec.errors import UserError
from noisyrec.release import ledger, new_folder
from noisyrec.release.secure import SecureBudget

OLD_LEDGER = ROOT / "tests" / "stored" / "ledger-format-1.json"
EASE = "--model EASE --epsilon"


def entry(epsilon, catalogue_delta=0.0):
    names = {"dataset": "shop", "date": "", "folder": "", "model": "EASE"}
    rho = ledger.rho_for(epsilon, 1e-5 - catalogue_delta)
    return ledger.Entry(
        **names, epsilon=epsilon, delta=1e-5, rho=rho, catalogue_delta=catalogue_delta
    )


@pytest.mark.parametrize(
    ("count", "epsilon", "total"), [(2, 2, 2.95), (3, 2, 3.72), (12, 1, 4.02), (2, 10, 15.46)]
)
def test_releases_add_up_as_gaussian_ones_do(count, epsilon, total):
    assert ledger.risk_of([entry(epsilon)] * count).user_epsilon == pytest.approx(total, abs=0.01)


@pytest.mark.parametrize("planned", [1, 2, 12, 500])
@pytest.mark.parametrize("total", [0.5, 10])
def test_the_planned_releases_fit_and_nearly_fill_the_total(total, planned):
    allowance = Allowance(total, 1e-5, planned)
    one = entry(allowance.each_epsilon, allowance.catalogue_delta)
    assert 0.99 * total < ledger.risk_of([one] * planned).user_epsilon <= total


def test_commands_at_once_never_pass_the_limit_nor_start_two_ledgers(folder):
    def charged(first):
        try:
            return bool(ledger.Ledger(folder / "ledger.json", 4, first).charge(entry(2)))
        except UserError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(charged, [True] * 8)) == 1
        assert sum(pool.map(charged, [False] * 8)) == 2
    assert len(entries()) == 3


def test_next_months_export_under_another_name_shares_the_budget(release):
    configure(name="orders-01")
    assert "Released" in release(f"--to a --first {EASE} 10")
    configure(name="orders-02")
    assert "would add up to ε = 15.5" in release(f"--to b {EASE} 10")
    assert "leave --first out" in release(f"--to b --first {EASE} 10")
    assert len(entries()) == 1


def test_another_folder_starts_no_ledger_in_silence(release):
    release(f"--to a --first {EASE} 2")
    shutil.copytree(".", "other", ignore=shutil.ignore_patterns("ledger.json", "other"))
    assert "add --first" in release(f"--to b -d other {EASE} 2")
    assert not Path("other/ledger.json").exists()
    shared = "--config 'release={ledger: ../ledger.json}'"
    assert "release 2 in" in release(f"--to b -d other {EASE} 2 {shared}")


def test_one_ledger_has_one_delta_which_falls_only_when_the_users_outgrow_it(release):
    configure(release={"delta": 1e-3})
    release(f"--to a --first {EASE} 4")
    for delta in (1.5e-3, 1e-5):
        configure(release={"delta": delta})
        assert "Write `delta: 0.001`" in release(f"--to b {EASE} 1")
    with Path("orders.csv").open("a") as file:
        file.writelines(f"new{user},sku-0{item}\n" for user in range(500) for item in range(3))
    configure(release={"delta": 1e-3})
    assert "Write `delta: 0.0001`" in release(f"--to b {EASE} 1")
    configure(release={"delta": 1e-4})
    assert "Released" in release(f"--to b {EASE} 1")
    # mu^2 = 1.215^2 + 0.314^2
    assert card("b")["total_epsilon"] == pytest.approx(4.99, abs=0.01)


def test_a_larger_delta_does_not_open_a_full_ledger(release):
    release(f"--to a --first {EASE} 10")
    configure(delta=0.001)
    assert "One ledger has one δ" in release(f"--to b {EASE} 4")
    assert len(entries()) == 1


def stored(**changes):
    return json.dumps({"releases": [entry(2).model_dump() | changes]})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (stored()[:-1] + ", " + stored()[1:], '"releases" stands twice'),
        (f"<<<<<<< ours\n{stored()}\n=======\n{stored()}\n>>>>>>> theirs\n", "line 1"),
        (stored(rho=0), "entry 1: a `rho` of 0 is too small"),
        (stored(rho=-1), "entry 1: rho"),
        (stored(rho=float("nan")), "entry 1: rho"),
        (stored(rho="0.2"), "entry 1: rho"),
        (stored(delta=1), "entry 1: delta"),
        (stored(catalogue_delta=-1e-5), "entry 1: catalogue_delta"),
        ('{"releases": []}', "at least 1"),
        ("[]", "damaged"),
        ("", "damaged"),
        pytest.param("[" * 100_000, "damaged", id="nested"),
    ],
)
def test_a_damaged_merged_or_impossible_ledger_is_refused_and_left_as_it_is(release, text, words):
    Path("ledger.json").write_text(text)
    said = release(f"--to out {EASE} 1")
    assert "ledger.json is damaged" in said
    assert words in said
    assert "is one already" in release(f"--to out --first {EASE} 1")
    assert Path("ledger.json").read_text() == text


def test_a_ledger_of_the_first_format_counts_in_full_whatever_its_datasets(release):
    shutil.copy(OLD_LEDGER, "ledger.json")
    old = entries()
    assert "Nothing is left" in release(f"--to out {EASE} 0.1")
    configure(release={"total_epsilon": 15})
    assert "release 4 in" in release(f"--to out {EASE} 2")
    assert entries()[:3] == old
    # mu^2 = 2 (1.7827 + 1.7826) + 0.5016^2
    assert card("out")["total_epsilon"] == pytest.approx(14.69, abs=0.03)


def test_a_refusal_says_what_is_left_and_that_fits(release):
    configure(release={"total_epsilon": 2.5})
    release(f"--to a --first {EASE} 2")
    left = release(f"--to b {EASE} 2").split("--epsilon ")[1].split()[0]
    assert "Released" in release(f"--to b {EASE} {left}")
    assert 2.49 < card("b")["total_epsilon"] <= 2.5
    assert "Released" in release("--to free --model Content")


def test_a_planned_release_takes_its_share(release):
    configure(release={"planned": 12})
    assert "can have ε = 2.34 each" in release(f"--to out --first {EASE} 4")
    assert "release 1 in ledger.json, of 12 planned" in release("--to out --first --model EASE")
    assert card("out")["epsilon"] == 2.34


def failing_noise(monkeypatch, failure):
    monkeypatch.setattr(SecureBudget, "_with_noise", lambda *_: failure())


@pytest.fixture
def ctrl_c():
    """Tests that run in a shell's background would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("earlier", [0, 1])
def test_ctrl_c_takes_the_charge_back(ctrl_c, release, monkeypatch, earlier):
    def interrupt():
        assert len(entries()) == earlier + 1
        signal.raise_signal(signal.SIGINT)

    if earlier:
        release(f"--to a --first {EASE} 2")
    before = Path("ledger.json").read_bytes() if earlier else None
    failing_noise(monkeypatch, interrupt)
    assert "taken back" in release(f"--to out {'' if earlier else '--first'} {EASE} 2")
    assert Path("ledger.json").read_bytes() == before if earlier else nothing_came_out()


def test_ctrl_c_does_not_discard_a_trained_model(ctrl_c, release, monkeypatch):
    def write_release(*arguments, write=new_folder.write_release):
        signal.raise_signal(signal.SIGINT)
        write(*arguments)

    monkeypatch.setattr(new_folder, "write_release", write_release)
    assert "Released" in release(f"--to out --first {EASE} 2")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_failure_that_may_follow_from_the_data_stays_charged(release, monkeypatch):
    failing_noise(monkeypatch, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        release(f"--to out --first {EASE} 2")
    assert [one["epsilon"] for one in entries()] == [2]


@pytest.mark.slow
def test_after_a_kill_the_charge_stays_and_the_next_command_says_so(release):
    code = (
        "import os, signal\n"
        "from noisyrec import cli\n"
        "from noisyrec.release.secure import SecureBudget\n"
        "SecureBudget._with_noise = lambda *_: os.kill(os.getpid(), signal.SIGKILL)\n"
        "cli.main()"
    )
    arguments = f"release --to out --first {EASE} 2".split()
    assert subprocess.run([sys.executable, "-c", code, *arguments]).returncode == -signal.SIGKILL
    said = release(f"--to out {EASE} 2")
    assert "was killed, or is still running. Its charge of ε = 2 stays" in said
    assert "release 2 in" in said


def test_a_full_disk_is_met_before_the_charge(release):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        said = release(f"--to out --first {EASE} 2")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "has no room for the release" in said
    assert nothing_came_out()


@pytest.mark.parametrize("full_disks", [1, 2])
def test_a_disk_that_fills_later_loses_neither_model_nor_budget(release, monkeypatch, full_disks):
    failures = iter(range(full_disks))

    def write_release(*arguments, write=new_folder.write_release):
        if next(failures, None) is not None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(*arguments)

    monkeypatch.setattr(new_folder, "write_release", write_release)
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=Path.cwd()))
    said = release(f"--to out --first {EASE} 2")
    if full_disks == 1:
        [kept] = (one["folder"] for one in entries())
        assert f"is in {kept}. Move it" in said
        assert noisyrec.load_release(kept).card["epsilon"] == 2
    else:
        assert "taken back" in said
        assert nothing_came_out()
        assert not any(Path(tempfile.tempdir).iterdir())


def test_a_mount_point_is_refused_before_the_charge(release, monkeypatch):
    def rename(source, target):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    Path("volume").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", rename)  # As the kernel answers for a mount point.
        assert "volume is a mount point" in release(f"--to volume --first {EASE} 2")
    assert nothing_came_out()
    assert "Released" in release(f"--to volume --first {EASE} 2")


@pytest.mark.parametrize("model", ["iALS", "EASE"])
def test_a_model_that_would_keep_no_item_is_refused_before_the_charge(release, model):
    assert "would keep no item" in release(f"--to out --first --model {model} --epsilon 0.01")
    configure(UNLISTED)
    assert "too few items" in release(f"--to out --first --model {model} --epsilon 0.5")
    assert nothing_came_out()
