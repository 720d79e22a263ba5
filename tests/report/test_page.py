"""The report in a real browser, and its tables in LaTeX."""

import base64
import os
import re
import shutil
import subprocess
from contextlib import chdir

import pytest
from inprocess import run
from invented import Planted, both_kinds, results
from samples import orders
from selenium import webdriver
from selenium.webdriver.support.select import Select

from noisyrec.analysis.results.notice import Notice
from noisyrec.report.write import write_report

# As mathematics in a figure, \x would raise.
SHOP, PLAN = r"<b>shop</b> $\x$", "<img src=x onerror=alert(1)>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()
STUDIES = ("central", "one seed", "without DP")
UNFOLD = "document.querySelectorAll('details').forEach(one => one.open = true)"
# The width inside an A4 page's margins.
A4_PIXELS = 718


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """With one seed: on two datasets under the paper's mechanism, and without DP."""
    with chdir(tmp_path_factory.mktemp("page")):
        orders().to_csv("orders.csv", index=False)
        users = orders()[["user"]].drop_duplicates()
        users.assign(plan=[PLAN, "free"] * 20).to_csv("users.csv", index=False)
        source = {"path": "orders.csv", "min_user_interactions": 5}
        data = {"sources": {SHOP: source | {"users": "users.csv"}}, "report": {"min_group_size": 5}}
        bare = run("report", **data, datasets=[SHOP], study="bare", models=["Pop-B"])
        data["sources"]["second"] = source | {"threshold": 2}
        private = run(
            "report",
            **data,
            datasets=[SHOP, "second"],
            models=["EASE", "II-E"],
            epsilons=[0.1],
            rerankers={"calibrated": [0.9], "xquad": [0]},
            audit={"trials": 2000},
            mask="original",
        )
        return private, bare


@pytest.fixture(scope="module")
def folders(ran, tmp_path_factory):
    reranked = Planted("EASE", "central-user", 1, 30, reranker="xquad", reranker_weight=0.5)
    central = results(
        tmp_path_factory.mktemp("central"),
        [*both_kinds(), reranked],
        datasets=["shop", "second"],
        notices=[Notice("only here.", "second", "holdout", "EASE", "central-user", 10)],
        attacks=True,
    )
    write_report(central, central, {})
    return dict(zip(STUDIES, [central, *(one.folder for one in ran)], strict=True))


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
def opened(browser, folders):
    def opened(study, width=1400, media="screen", colours="light"):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": colours}]
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"media": media, "features": features}
        )
        browser.get((folders[study] / "report.html").as_uri())
        return browser

    return opened


def each(page, selector, expression):
    """Of the elements that can be seen."""
    found = "[...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
    return page.execute_script(f"return {found}.map(one => {expression})", selector)


def texts(page, selector):
    return each(page, selector, "one.innerText")


def ask(page, tolerance, ceiling="10", server="can be trusted"):
    Select(page.find_element("id", "trust")).select_by_visible_text(server)
    for name, value in (("tolerance", tolerance), ("ceiling", ceiling)):
        field = page.find_element("id", name)
        field.clear()
        field.send_keys(value)
    return texts(page, "#choice strong, #prompt")


def test_it_opens_with_what_was_studied_and_the_decision(opened):
    page = opened("one seed")
    start = " ".join(texts(page, "body")[0].split()[:400])
    for words in (
        "differential privacy",
        "mechanism one-bit",
        "No setting here has a proven",
        "nominal ε",
        "validation rows",
        "seed",
    ):
        assert words in start
    assert "cover the choice of users only" in start
    assert texts(page, "#choice h3") == [SHOP, "second"]
    page.execute_script(UNFOLD)
    assert "II-E is left out under one-bit" in " ".join(texts(page, ".notice"))
    assert "xquad at weight 0 changes no list, because" in texts(page, "#mitigation")[0]
    page = opened("central")
    assert texts(page, "h2")[:2] == ["Which setting should I ship?", "How do all settings compare?"]
    assert texts(page, "h1") == [
        "What differential privacy does to recommendations on shop and second"
    ]
    topics = ["Guarantee", "What leaks", "Cost", "Who pays"]
    assert texts(page, "dt") == [*topics, "Not covered", *topics, "Note", "Not covered"]
    assert each(page, "#choice strong", "one.getBoundingClientRect().bottom")[0] < 800


def test_each_question_is_answered_from_the_results(opened, ran):
    def value(metric):
        return ran[0].value(metric, dataset=SHOP, model="EASE", epsilon=0.1, reranker="none")

    page = opened("one seed")
    page.execute_script(UNFOLD)
    for anchor in ("accuracy", "who-pays", "privacy", "popularity", "affected", "mitigation"):
        for part in (".answer", "img", "table"):
            assert each(page, f"#{anchor} {part}", "1"), (anchor, part)
    assert f"the list of {value('impacted_pct'):.1f}% (95%" in texts(page, "#affected")[0]
    assert f"{value('delta_mean_recall_pct'):+.1f}% (95%" in texts(page, "#accuracy")[0]
    assert "It leaks more than its ε says." in texts(page, "#privacy")[0]
    assert f"Read\t{len(orders()):,}" in texts(page, "#data")[0]
    assert "sha256:" in texts(page, "#provenance")[0]
    assert not page.find_elements("css selector", "b, img[onerror]")
    assert PLAN in texts(page, "#who-pays")[0]


def test_the_readers_wishes_change_the_decision_and_every_answer(opened):
    page, stars = opened("central"), set()
    reranked = "EASE under central-user at ε = 1 (re-ranked by xquad at weight 0.5)"
    for wish, setting in {
        ("10",): "EASE under central-user at ε = 10",
        ("30,5",): reranked,
        ("2.6", "1e3"): "EASE under randomized-response at ε = 4",
        ("100", "1000", "cannot be trusted"): "EASE under randomized-response at ε = 2",
    }.items():
        assert ask(page, *wish) == [f"Ship {setting}."] * 2
        assert set(texts(page, "[data-about] h3")) == {f"shop: {setting}", f"second: {setting}"}
        assert each(page, ".star", "one.title") == [setting] * 2
        assert each(page, ".panel[data-about] img", "one.alt") == [setting] * 2
        assert (
            texts(page, ".ladder tr:has([data-shipped]:not([hidden])) td:nth-child(4)")
            == [setting] * 2
        )
        guarantee, _ = texts(page, "dd:first-of-type")
        assert f"proven {setting.partition(' at ')[2].partition(' (')[0]}" in guarantee
        stars.add(each(page, ".star", "one.style.cssText")[0])
    assert len(stars) == 4
    assert ask(page, "12,5") == ask(page, "12.5") != ask(page, "100")
    for wish, cards in ((("0",), 2), (("100", "0.5"), 0), (("100", "10", "cannot be trusted"), 0)):
        assert ask(page, *wish) == ["Ship none of these settings."] * 2
        assert (len(texts(page, "dl")), texts(page, "[data-shipped]")) == (cards, [])
        assert len(texts(page, ".ladder")) == 2
    for nonsense in (("-5",), ("abc",), ("",), ("125",), ("10", "1,000"), ("10", "")):
        [prompt] = ask(page, *nonsense)
        assert prompt.startswith("Enter the loss as a number from 0 to 100")
        assert not texts(page, "dl, .ladder, .star, [data-about]")


@pytest.mark.parametrize("study", STUDIES)
def test_it_stands_alone_links_to_every_file_and_shows_no_code_name(opened, folders, study):
    page = opened(study)
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.execute_script("return [...document.images].every(image => image.naturalWidth)")
    assert page.get_log("browser") == []
    page.execute_script(UNFOLD)
    files = {str(file.relative_to(folders[study])) for file in folders[study].glob("*s/*.*")}
    assert set(each(page, ".files a", "one.getAttribute('href')")) == files
    # That section lists the config's own keys.
    page.execute_script("document.getElementById('provenance').remove()")
    text = page.execute_script("return document.querySelector('main').textContent")
    assert not re.findall(r"\w+_\w+|\b(?:nan|inf|None|bucketed)\b|[Rr]eal ε", text)


@pytest.mark.parametrize("study", STUDIES)
def test_a_phone_shows_whole_figures_and_keeps_the_labels_of_a_table(opened, study):
    page = opened(study, width=360)
    page.execute_script(UNFOLD)
    assert page.execute_script("return document.documentElement.scrollWidth") <= 360
    assert all(each(page, "img", "one.width > 290 && one.getBoundingClientRect().right <= 360"))
    each(page, ".scroll", "one.scrollTo(9999, 9999)")
    edge = "one.getBoundingClientRect().{0} - one.closest('.scroll').getBoundingClientRect().{0}"
    assert all(
        -1 < at < 12 for at in each(page, ".scroll [scope], .heading span", edge.format("left"))
    )
    assert all(0 <= at < 3 for at in each(page, ".scroll thead", edge.format("top")))


@pytest.mark.parametrize("study", STUDIES)
def test_print_is_a_few_pages_and_cuts_no_column(opened, study):
    page = opened(study, width=A4_PIXELS, media="print")
    assert (
        max(each(page, "table, img", "one.getBoundingClientRect().right"), default=0) <= A4_PIXELS
    )
    assert all(each(page, ".scroll", "one.scrollHeight <= one.clientHeight + 1"))
    assert bool(texts(page, "#table-attackers")) == (study != "without DP")
    pdf = base64.b64decode(page.execute_cdp_cmd("Page.printToPDF", {})["data"])
    assert 0 < len(re.findall(rb"/Type /Page\b", pdf)) <= 8  # For two datasets.


def test_the_terminal_is_given_the_pages_decision(opened, folders):
    answer, _ = texts(opened("central"), ".option")
    assert (
        " ".join(answer.split())
        in (folders["central"] / "decision.txt").read_text().splitlines()[0]
    )


def test_it_has_a_dark_theme(opened):
    page = opened("central", colours="dark")
    assert each(page, "body", "getComputedStyle(one).backgroundColor") == ["rgb(20, 20, 20)"]
    assert all(each(page, "img", "getComputedStyle(one).filter.includes('invert')"))


def test_it_leaves_out_what_the_study_did_not_run(opened):
    page = opened("without DP")
    assert "without differential privacy" in texts(page, "header")[0]
    assert texts(page, "h2") == [
        "How accurate is each model?",
        "How large is the popularity bias?",
        "Which model serves each group?",
        "Which items get shown?",
        "What data was used?",
        "How was this made?",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_every_table_compiles_in_latex_and_fits_the_page(folders, tmp_path):
    tables = [file.read_text() for one in folders.values() for file in one.glob("tables/*.tex")]
    packages = {text.partition("\n")[0].removeprefix("% ") for text in tables}
    assert len(packages) == 2  # Short tables and long ones.
    body = "\\clearpage\n".join(tables)
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}{''.join(packages)}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(r"Overfull \\vbox|Overfull.*alignment|Float too large", done.stdout)
