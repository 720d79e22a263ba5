"""The report, in a real browser."""

import os
import shutil
from contextlib import chdir

import pytest
from inprocess import run
from samples import orders
from selenium import webdriver

# As mathematics in a figure, \x would raise.
SHOP, PLAN = r"<b>shop</b> $\x$", "<img src=x onerror=alert(1)>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("page")):
        orders().to_csv("orders.csv", index=False)
        users = orders()[["user"]].drop_duplicates()
        users.assign(plan=[PLAN, "free"] * 20).to_csv("users.csv", index=False)
        source = {"path": "orders.csv", "users": "users.csv", "min_user_interactions": 5}
        data = {"datasets": [SHOP], "sources": {SHOP: source}, "report": {"min_group_size": 5}}
        full = run(
            "exhibit",
            **data,
            models=["EASE", "II-E"],
            epsilons=[4, 0.1],
            seeds=[0, 1],
            rerankers={"calibrated": [0.9]},
            audit={"trials": 2000},
            mask="original",
        )
        return full, run("exhibit", **data, study="bare", models=["Pop-B"])


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def page(browser, studies, tmp_path):
    """The full study's report, away from every other file."""
    shutil.copy(studies[0].folder / "report.html", tmp_path)
    browser.get((tmp_path / "report.html").as_uri())
    return browser


def texts(page, selector):
    return [found.text for found in page.find_elements("css selector", selector) if found.text]


def test_each_question_is_answered_from_the_results(page, studies):
    def value(metric, epsilon):
        return studies[0].value(metric, model="EASE", epsilon=epsilon, reranker="none")

    for anchor in ("affected", "accuracy", "popularity", "who-pays", "privacy", "mitigation"):
        assert texts(page, f"#{anchor} .answer"), anchor
        assert page.find_elements("css selector", f"#{anchor} img"), anchor
        assert page.find_elements("css selector", f"#{anchor} table"), anchor
    assert f"{value('impacted_pct', 0.1):.1f}% of users at ε = 0.1" in texts(page, "#affected")[0]
    assert f"{value('delta_mean_recall_pct', 0.1):+.1f}% (95%" in texts(page, "#accuracy")[0]
    assert (
        f"at least {value('audited_epsilon', 0.1):.2f} for the median" in texts(page, "#privacy")[0]
    )
    assert "It leaks more than its ε says." in texts(page, "#privacy")[0]
    assert "II-E is left out under one-bit" in texts(page, ".notice")[0]
    assert f"Read {len(orders()):,}" in texts(page, "#data")[0]
    assert "sha256:" in texts(page, "#provenance")[0]


def test_it_needs_no_other_file_and_a_users_text_stays_text(page):
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.execute_script("return [...document.images].every(image => image.naturalWidth)")
    assert page.get_log("browser") == []
    assert not page.find_elements("css selector", "b, img[onerror]")
    assert SHOP in texts(page, "#affected .answer")[0]
    assert PLAN in texts(page, "#who-pays .answer")[-1]


@pytest.mark.parametrize("width", [360, 1400])
def test_it_fits_the_window(page, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page.execute_script("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.execute_script("return document.documentElement.scrollWidth") <= width


def test_a_tolerated_loss_names_the_most_private_setting_that_meets_it(page, studies):
    valid = studies[0].table("summary").query("metric == 'valid_recall' and group == 'all'")
    base = valid.query("mechanism == 'none' and reranker == 'none'")["value"].max()
    losses = 100 * (1 - valid.query("mechanism != 'none'").groupby("epsilon")["value"].max() / base)
    field = page.find_element("id", "tolerance")
    for tolerance in (losses[0.1] + 0.01, losses[0.1] - 0.01, losses.min() - 0.01):
        field.clear()
        field.send_keys(f"{tolerance:.4f}")
        [answer] = texts(page, "#choice .answer")
        met = losses.index[losses <= tolerance]
        assert (f"at ε = {met.min():g} " if len(met) else "no setting with DP") in answer


def test_it_leaves_out_what_the_study_did_not_run(browser, studies):
    browser.get((studies[1].folder / "report.html").as_uri())
    assert texts(browser, "h2") == [
        "How accurate is each model?",
        "Which model serves each group?",
        "What data was used?",
        "How was this made?",
    ]
    assert "cover the choice of users only" in texts(browser, "header")[0]
