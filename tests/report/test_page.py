"""The report in a real browser, and its tables in LaTeX."""

import base64
import os
import re
import shutil
import subprocess
from contextlib import chdir
from itertools import product
from unittest.mock import patch
from xml.etree import ElementTree

import pandas as pd
import pytest
import yaml
from inprocess import run
from invented import Planted, both_kinds, decided_again, like_the_first_study, results
from samples import orders
from selenium import webdriver
from selenium.webdriver.support.select import Select

from noisyrec.analysis.decision.rule import Wishes
from noisyrec.analysis.decision.searches import Search
from noisyrec.analysis.results.keys import Notice
from noisyrec.config.schema import ReportSettings
from noisyrec.report import write
from noisyrec.report.canvas import STYLE
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.questions import accuracy, outlook, overview, who_pays
from noisyrec.report.story import tell

pytestmark = pytest.mark.slow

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
DISTRUST = "cannot be trusted"
TRY_WISHES = """return arguments[0].map(wish => {
  controls.forEach((field, at) => field.value = wish[at]);
  show();
  return byId("choice").innerText + byId("forecast").innerText;
})"""
both_widths = pytest.mark.parametrize("width", [1400, 360])


@pytest.fixture(scope="module", autouse=True)
def _quick_fonts():
    """Embedding the publishers' kind of font takes a fifth of a report's time."""
    with patch.dict(STYLE, {"pdf.fonttype": 3, "ps.fonttype": 3}):
        yield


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
    reranked = Planted("EASE", "central-user", 1, 34.5, reranker="xquad", reranker_weight=0.5)
    central = results(
        tmp_path_factory.mktemp("central"),
        [*both_kinds(), reranked],
        datasets=["shop", "second"],
        notices=[Notice("only here.", "second", "holdout", "EASE", "central-user", 10)],
        attacks=True,
    )
    write.write_report(central, central, {})
    cells = like_the_first_study()
    first = results(tmp_path_factory.mktemp("first"), cells, seeds=[0], attacks=True)
    cells[5].loss = 19  # With ten times the users.
    doubtful = results(tmp_path_factory.mktemp("doubtful"), cells[:7], ["shop", "few"], seeds=[0])
    sizes = pd.read_parquet(file := doubtful / "datasets.parquet")
    sizes.assign(test_users=[240, 5]).to_parquet(file)
    decided_again(doubtful, [Search("shop", "holdout", "Hybrid", "central-user", 10, 10, [4])])
    few_questions = [one.section for one in (overview, accuracy, outlook, who_pays)]
    with patch.object(write, "QUESTIONS", few_questions):
        for folder in (first, doubtful):
            write.write_report(folder, folder, {})
    found = dict(zip(STUDIES, [central, *(one.folder for one in ran)], strict=True))
    return found | {"first": first, "doubtful": doubtful}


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


def rungs(page):
    return each(page, ".ladder tbody tr", "[0, 1].map(at => one.children[at].innerText)")


def ask(page, tolerance, ceiling="10", server="can be trusted"):
    Select(page.find_element("id", "trust")).select_by_visible_text(server)
    for name, value in (("loss", tolerance), ("epsilon", ceiling)):
        field = page.find_element("id", name)
        field.clear()
        field.send_keys(value)
    return texts(page, "#choice strong, #prompt")


def test_it_opens_with_what_was_studied_and_the_decision(opened):
    page = opened("central")
    assert "(holdout)" in " ".join(texts(page, "header p")[0].split()[:45])
    assert texts(page, "h2")[:2] == ["Which setting should I ship?", "How do all settings compare?"]
    assert texts(page, "h1") == [
        "What differential privacy does to recommendations on shop and second"
    ]
    topics = ["Guarantee", "What leaks", "Measured attacks", "Cost", "Who pays"]
    assert texts(page, "dt") == [*topics, "Not covered", *topics, "Note", "Not covered"]
    assert each(page, "#choice strong", "one.getBoundingClientRect().bottom")[0] < 800


def test_a_study_without_a_proof_opens_and_ends_with_its_findings(opened, folders):
    page = opened("one seed")
    start = " ".join(texts(page, "body")[0].split()[:400])
    for words in ("differential privacy", "mechanism one-bit", "nominal ε", "validation rows"):
        assert words in start
    assert "cover the choice of users only" in start
    assert texts(page, "h2")[0] == "What did the study find?"
    assert not texts(page, "input")
    ending = (folders["one seed"] / "decision.txt").read_text()
    assert "Ship" not in ending + texts(page, "body")[0]
    assert f"{SHOP}, EASE under one-bit at ε = 0.1" in texts(page, "#findings h3")
    found = texts(page, "#findings dd")
    assert len(found) > 8
    assert all(sentences in ending for sentences in found)
    assert ending.endswith(f"{found[-1]}\n")
    page.execute_script(UNFOLD)
    assert "II-E is left out under one-bit" in " ".join(texts(page, ".notice"))
    assert "xquad at weight 0 changes no list, because" in texts(page, "#mitigation")[0]


def test_each_question_is_answered_from_the_results(opened, ran):
    def value(metric):
        return ran[0].value(metric, dataset=SHOP, model="EASE", epsilon=0.1, reranker="none")

    page = opened("one seed")
    page.execute_script(UNFOLD)
    for anchor in ("accuracy", "who-pays", "privacy", "popularity", "affected", "mitigation"):
        for part in (".answer", "img", "table"):
            assert each(page, f"#{anchor} {part}", "1"), (anchor, part)
    # A share that is full for every user has no interval.
    assert value("impacted_pct") == 100
    assert "the list of 100.0% of users" in texts(page, "#affected")[0]
    assert f"{value('delta_mean_recall_pct'):+.1f}% (95%" in texts(page, "#accuracy")[0]
    assert "It leaks more than its ε says." in texts(page, "#privacy")[0]
    assert f"Read\t{len(orders()):,}" in texts(page, "#data")[0]
    assert "sha256:" in texts(page, "#provenance")[0]
    assert not page.find_elements("css selector", "b, img[onerror]")
    assert PLAN in texts(page, "#who-pays")[0]


def test_the_readers_wishes_change_the_decision_and_every_answer(opened):
    page, stars = opened("central"), set()
    for wish, setting in {
        ("10",): "EASE under central-user at ε = 10",
        # Re-ranked, this setting loses less, but no goal asks for that.
        ("35,5",): "EASE under central-user at ε = 1",
        ("2.6", "1e3"): "EASE under randomized-response at ε = 4",
        ("100", "1000", DISTRUST): "EASE under randomized-response at ε = 2",
    }.items():
        assert [setting in headline for headline in ask(page, *wish)] == [True] * 2
        headings = {f"{name}: {setting} (the pick)" for name in ("shop", "second")}
        assert set(texts(page, ".about h3")) == headings
        assert each(page, ".star", "one.title") == [setting] * 2
        assert each(page, ".panel[data-part] img", "one.alt") == [setting] * 2
        assert [name for name, standing in rungs(page) if standing == "★ ship"] == [setting] * 2
        guarantee, _ = texts(page, "dd:first-of-type")
        assert f"proven {setting.partition(' at ')[2]}" in guarantee
        stars.add(each(page, ".star", "one.style.cssText")[0])
    assert len(stars) == 4
    assert ask(page, "12,5") == ask(page, "12.5") == ask(page, "12.5 %") != ask(page, "100")
    assert ask(page, "2.6", "∞") == ask(page, "2.6", "inf") == ask(page, "2.6", "1e3")
    for wish, cards in ((("0",), 2), (("100", "0.5"), 0), (("100", "10", DISTRUST), 0)):
        assert ask(page, *wish) == ["Ship none of these settings."] * 2
        assert (len(texts(page, "dl")), texts(page, ".star")) == (cards, [])
        assert len(texts(page, ".ladder")) == len(texts(page, ".steps")) == 2
    for nonsense in (("-5",), ("abc",), ("",), ("125",), ("∞",), ("10", "1,000"), ("10", "")):
        [prompt] = ask(page, *nonsense)
        assert prompt.startswith("Enter the loss as a number from 0 to 100")
        assert not texts(page, "dl, .ladder, .star, .about, .steps, #changed")


@both_widths
def test_the_forecast_follows_the_controls_and_agrees_with_the_verdict(opened, width):
    page, user = opened("first", width), "Hybrid under central-user at ε ="
    today, stronger = texts(page, "#forecast .answer")
    assert today == f"Today's 240 users are enough for {user} 10."
    # The table has 2,400 users within the tolerance, and ε = 10 stands for 1,791 of them.
    assert stronger.startswith(f"By the forecast, {user} 1 needs between 828 and 1,791 users.")
    assert ask(page, "30", "1") == [f"Ship {user} 1."]
    assert texts(page, "#forecast .answer") == [f"Today's 240 users are enough for {user} 1."]
    ask(page, "3")
    for sentences in texts(page, "#forecast .answer"):
        assert sentences.startswith("No number of users brings")
        assert sentences.endswith("The other 3.2 are the model's own limit.")
    for wish in (("10", "0.5"), ("10", "10", DISTRUST)):
        ask(page, *wish)
        assert texts(page, "#forecast .answer")[0].startswith("The forecast was run for no setting")


@both_widths
def test_only_a_pick_is_shown_as_one_and_a_useless_one_says_so(opened, width):
    page = opened("first", width)
    assert ask(page, "10", "0.5") == ["Ship none of these settings."]
    assert not texts(page, ".about, dl, #figure-cost_by_group")
    assert "The decision names no setting" in texts(page, "#accuracy")[0]
    assert "report: {tolerated_loss_pct: 28.5, max_epsilon: 1}" in texts(page, ".steps code")
    ask(page, "5")
    assert all(one.endswith("nearest to your wishes)") for one in texts(page, ".about h3"))
    [headline] = ask(page, "11", "1000", DISTRUST)
    assert headline.endswith("at ε = 4 meets your wishes, but it protects nobody.")
    assert "A release cannot build this setting" in texts(page, ".steps")[0]


@both_widths
def test_a_loss_has_one_figure_and_each_standing_can_be_seen(opened, width):
    page = opened("first", width)
    page.execute_script(UNFOLD)
    # It loses 13.01%.
    assert ask(page, "13", "4") == ["Ship none of these settings."]
    for part in (".verdict", ".ladder", ".steps", "#table-settings", "#table-forecast"):
        assert "13.1" in texts(page, part)[0], part
    assert ask(page, "13.1", "4") == ["Ship Hybrid under central-user at ε = 4."]
    assert rungs(page)[-1] == ["EASE-device under one-bit at ε = 4", "has no proof"]
    assert max(each(page, ".ladder tr > *", "one.getBoundingClientRect().right")) <= width
    assert not re.search("AUC|DP|rows", texts(page, "dd")[1])


@both_widths
def test_too_little_data_and_a_model_that_less_noise_harms_get_no_forecast(opened, width):
    page = opened("doubtful", width)
    assert texts(page, "#choice strong")[1] == "There is too little data to decide."
    few = texts(page, ".decision")[1]
    assert "It has 5 test users" in few
    assert not re.search("popular|Ship|forecast", few)
    remarks = texts(page, ".remark")
    assert remarks[0].startswith("The search for Hybrid under central-user is unfinished.")
    assert remarks[1].startswith("Less noise is clearly worse for Hybrid under central-user")
    ask(page, "5")
    assert all("no number of users is" in one for one in texts(page, "#forecast .answer"))
    assert not re.search("users|Search", texts(page, ".steps")[0])


@both_widths
def test_the_wishes_live_in_the_address_and_become_config_lines(opened, width):
    page = opened("first", width)
    assert not texts(page, "#changed")
    answer = ask(page, "12%", "∞", DISTRUST)
    page.find_element("css selector", "nav a").click()
    address = page.current_url
    page.get("about:blank")
    page.get(address)
    assert (
        texts(page, "#choice strong") == answer == ["Ship Hybrid under distributed-user at ε = 10."]
    )
    lines = ReportSettings(**yaml.safe_load(texts(page, "#config-lines")[0])["report"])
    assert (lines.tolerated_loss_pct, lines.trust_server) == (12, False)
    assert lines.max_epsilon > 400
    ask(page, "10")
    assert "?" not in page.current_url
    page.get(f"{address.partition('?')[0]}?loss=<b>&trust=maybe")
    assert texts(page, "#prompt")


def test_the_page_tells_the_rules_story_under_any_wishes(opened, folders):
    page, [choice] = opened("first"), DecidedStudy(folders["first"]).choices.values()
    losses = [0, 3.1, 3.2, 8, 8.8, 9.15, 9.2, 11.3, 13.05, 28.5, 100]
    wishes = list(product(losses, [0, 0.5, 1, 1.2, 4, 9.99, 10, 400, 1e6], [True, False]))
    for wish, text in zip(wishes, page.execute_script(TRY_WISHES, wishes), strict=True):
        story = tell(choice, Wishes(*wish))
        typed = (line for step in story.steps for _, line in step.lines)
        for sentence in (story.headline, story.reason, *story.forecast, *typed):
            assert sentence in text, wish
        assert text.count("Next:") == 1


def test_an_exported_figure_stands_alone_and_a_table_marks_what_is_simulated(folders):
    for file in folders["central"].glob("figures/*.svg"):
        words = " ".join(ElementTree.parse(file).getroot().itertext()).split()
        assert "Data: shop (holdout) and second (holdout)." in " ".join(words), file.name
        if file.stem == "overview":
            assert "Bars are 95% intervals." in " ".join(words)
    tables = folders["first"] / "tables"
    forecast, recall = (pd.read_csv(tables / f"{name}.csv") for name in ("forecast", "recall"))
    assert forecast["simulated"].equals(forecast["users"] > 240)
    assert recall["simulated"].equals(recall["mechanism"].str.contains("more_users"))
    assert {"recall_ci_low", "interaction_model_auc_ci_high"} < {
        *pd.read_csv(tables / "attackers.csv")
    }
    assert "noised sums only" in (tables / "attackers.md").read_text()
    assert "validation_loss_pct_ci_low" in pd.read_csv(tables / "settings.csv")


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
    page.execute_script(
        "document.querySelectorAll('#provenance, code').forEach(one => one.remove())"
    )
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
    answer, _ = texts(opened("central"), ".verdict")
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
