"""Each question's sentences, figures and tables, on results with planted figures."""

import math

import numpy as np
import pandas as pd
import pytest
from invented import NUMBERS, USERS, Planted, both_kinds, results

from noisyrec.analysis.results.keys import Cell, Group, Notice, rows_of
from noisyrec.analysis.results.spreadsheet import write_csv
from noisyrec.analysis.statistics.differences import Interval
from noisyrec.report import markup, page
from noisyrec.report.canvas import Drawing, view
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.questions import (
    accuracy,
    affected,
    attacker,
    data,
    extra_metrics,
    items_shown,
    mitigation,
    overview,
    popularity,
    privacy,
    provenance,
    served,
    who_pays,
)
from noisyrec.report.section import Section
from noisyrec.report.table import Entry, lay_out, with_intervals

RR = "randomized-response"
CHOSEN = Cell("shop", "holdout", "EASE", RR, 2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("both")
    return DecidedStudy(results(folder, both_kinds(), attacks=True, metrics=["mine:novelty"]))


@pytest.fixture
def invent(tmp_path):
    return lambda *cells, **config: DecidedStudy(results(tmp_path, cells, **config))


class Asked:
    def __init__(self, question, study):
        self.study, self.section = study, question.section(study)
        exhibits = [one for one in (*self.section.exhibits, *self.section.more) if not one.empty]
        self.figures = {one.name: one for one in exhibits if isinstance(one, Drawing)}
        self.tables = {one.name: one for one in exhibits if not isinstance(one, Drawing)}

    def answer(self, setting=CHOSEN):
        return list(self.section.answer(self.study, setting))

    def markdown(self, name):
        return markup.markdown(self.tables[name], lay_out(self.tables[name]))


def test_sentence_figure_and_table_agree_on_who_pays(study):
    asked = Asked(who_pays, study)
    stored = rows_of(study.summary, CHOSEN).query("metric == 'delta_mean_recall_pct'")
    stored = stored.set_index("group")[["value", "ci_low", "ci_high"]]
    women, gap = stored.loc["gender=F"], stored.loc["gender:gap"]
    by_taste, by_gender, by_activity = asked.answer()
    assert by_taste.startswith("By taste, users with niche tastes lose")
    assert f"women lose {-women.value:.1f}% (95%: {-women.ci_high:.1f}%" in by_gender
    assert f"{gap.value:.1f} (95%: {gap.ci_low:.1f} to {gap.ci_high:.1f}) points" in by_gender
    [bars] = [one.axes for one in asked.figures["cost_by_group"].panels if one.about == CHOSEN]
    labels = [tick.get_text() for tick in bars.get_yticklabels()]
    assert bars.patches[labels.index("women")].get_width() == pytest.approx(women.value)
    listed = rows_of(asked.tables["cost_by_group"].data, CHOSEN).set_index("group")
    assert listed.loc["gender=F", "dp_change_pct"] == pytest.approx(women.value)
    panels = asked.figures["who_pays_gender"].panels
    [curves] = [one.axes for one in panels if one.title.startswith(f"EASE, {RR}")]
    assert curves.lines[0].get_ydata()[1] == pytest.approx(women.value)
    assert by_activity == "By activity, the gaps between groups may be chance."
    assert by_gender.endswith("which is beyond chance.")


def test_no_interval_loses_more_than_everything(invent):
    study = invent(Planted(), Planted("EASE", RR, 2, loss=100), seeds=[0])
    changes = study.comparisons[CHOSEN.place].recall_change_pct(CHOSEN, CHOSEN.baseline)
    assert changes[Group("U_low")].interval.low == -100


def test_all_settings_share_one_axis_of_risk_and_one_table_of_attackers(study):
    asked = Asked(overview, study)
    [panel] = asked.figures["overview"].panels
    xs = {setting[3:5]: x for setting, (x, _) in panel.points.items()}
    assert [xs["central-user", 1], xs["central-user", 10], xs[RR, 1]] == pytest.approx([0, 1, 2])
    assert panel.axes.get_xticklabels()[-1].get_text() == "no proof"
    assert xs["one-bit", 1] == panel.axes.get_xticks()[-1]
    floor = study.figure(Cell("shop", "holdout", "Pop-B"), "recall").value
    assert panel.axes.lines[-1].get_ydata()[0] == floor
    assert len(asked.tables["settings"].data) == 11
    assert "ε are not alike (one-bit: no proven guarantee;" in asked.markdown("settings")
    table = asked.tables["attackers"].unrounded().query("model == 'EASE'")
    relinked = table.set_index(["mechanism", "epsilon"])["relink_rows_linked_pct"]
    assert (table.notna().all(axis=None), len(table)) == (True, 9)
    assert relinked["central-user", 1] == relinked["none", math.inf] > relinked[RR, 1]


def test_providers_are_shown_by_size():
    shares = {"big": 0.4, "NA": 0.1, "b": 0.15, "c": 0.1, "d": 0.1, "e": 0.1, "f": 0.05}
    rows = pd.DataFrame({"provider": list(shares), "interaction_share": shares.values()})
    rows = rows.assign(**CHOSEN._asdict(), items=2, coverage=0.5, exposure_share=np.arange(7) / 21)
    sizes = items_shown.providers_by_size(rows).set_index("size")
    assert sizes["providers"].to_dict() == {"large": 1, "medium": 2, "small": 3}
    assert sizes.loc["small", ["exposure_share", "coverage"]].tolist() == pytest.approx(
        [15 / 21, 0.5]
    )


def test_the_small_providers_exposure_is_set_against_that_without_dp(invent):
    study = invent(Planted(), Planted("EASE", RR, 2), seeds=[0])
    rows = pd.DataFrame({"provider": [*"abcd"], "interaction_share": [0.4, 0.3, 0.2, 0.1]})
    rows = rows.assign(items=2, coverage=0.5)
    shares = {CHOSEN.baseline: 0.25, CHOSEN: [0.6, 0.3, 0.06, 0.04]}
    both = (rows.assign(**one._asdict(), exposure_share=own) for one, own in shares.items())
    pd.concat(both, ignore_index=True).to_parquet(study.folder / "providers.parquet")
    asked = Asked(items_shown, study)
    assert asked.answer()[-1].startswith(
        "The 2 small providers hold 30.0% of the interactions. They get 10.0% of the exposure, "
        "against 50.0% with EASE without DP."
    )
    assert len(asked.tables["providers_by_size"].data) == 6


def test_the_guarantee_and_the_audit_are_named_apart(study):
    asked = Asked(privacy, study)
    promise, check = asked.answer(CHOSEN._replace(epsilon=4))
    assert "a proven ε = 4." in promise
    assert check == "The audit's lower bound is 3.88, within the proven ε."
    assert asked.answer(CHOSEN._replace(mechanism="central-user", epsilon=1))[1].startswith(
        "Replay"
    )
    unproven = asked.answer(CHOSEN._replace(mechanism="one-bit", epsilon=1))
    assert unproven[0].startswith("No proven guarantee, and the audit puts its ε at 5.00 or more.")
    assert unproven[1] == "It leaks more than its ε says."
    assert "| one-bit, ε = 1 | local | \N{EN DASH} | \N{EN DASH} |" in asked.markdown("guarantees")


def test_an_attack_is_set_against_no_dp_and_names_who_stays_exposed(study):
    asked = Asked(attacker, study)
    gender, _, relink = asked.answer()
    assert gender.startswith("Guessing gender, given a user's list, reaches an AUC of 0.65 (95%")
    assert "against 0.80 without DP. The change is -0.15 (95%: -0.18 to -0.12), a fall" in gender
    assert "more exposed are the most active users, at 0.71, than the least active" in gender
    assert "succeeds in 65.0% (95%: 63.0% to 67.0%) of tries" in relink
    assert "true rows" in asked.answer(CHOSEN._replace(mechanism="central-user", epsilon=1))[-1]
    assert set(asked.tables["exposed"].data["group"]) == {"U_low", "activity=high"}
    points = np.vstack([one.get_xydata() for one in asked.figures["attacks"].panels[0].axes.lines])
    assert np.isclose(points, (0.65, study.figure(CHOSEN, "recall").value)).all(axis=1).any()


def test_popularity_is_told_over_all_users(study):
    # Lists are 1.5 times as popular as profiles, plus the loss, and twice that for niche users.
    overall, by_taste = Asked(popularity, study).answer()
    assert overall.startswith("Mean PopLift goes from 0.50 to 0.58, a change of +0.08")
    assert "from 0.50 to 0.64 for niche tastes, and from 0.50 to 0.57 for" in by_taste
    assert by_taste.endswith("a change of +0.07 (95%: +0.07 to +0.07), so it widens.")


def test_an_extra_metric_has_a_sentence_and_a_table_by_group(study):
    asked = Asked(extra_metrics, study)
    [sentence] = asked.answer()
    assert sentence.startswith("The mean of mine:novelty goes from 0.2998 to 0.2635")
    assert sentence.endswith("a fall.")
    table = rows_of(asked.tables["extra_metrics_by_group"].data, CHOSEN).set_index("group")
    assert table.loc["U_low", "mine:novelty"] == study.figure(CHOSEN, "recall", "U_low").value


def test_a_mechanisms_parameters_show_everywhere_though_it_is_the_only_one(invent):
    name = "targeted(attribute=gender, beta=0.3)"
    study = invent(Planted(), Planted("EASE", name, 1, loss=5), seeds=[0], attacks=True)
    for question in (overview, accuracy, who_pays, attacker, privacy, popularity, affected):
        asked = Asked(question, study)
        for drawing in asked.figures.values():
            assert name in " ".join([*(panel.title for panel in drawing.panels), *drawing.legend])
        for table in asked.tables.keys() - {"table3_without_dp"}:
            assert name in asked.markdown(table), table


def test_figures_fall_from_weak_to_strong_privacy_on_each_mechanisms_own_epsilons(study):
    panels = Asked(accuracy, study).figures["figure1_recall"].panels
    ticks = [[tick.get_text() for tick in panel.axes.get_xticklabels()] for panel in panels]
    assert ticks == [["4", "1"], ["4", "2", "1", "0.5"], ["10", "1"], ["1"]]
    assert panels[2].title == "central-user, (central DP for a whole user)"
    assert panels[2].axes.lines[0].get_ydata() == pytest.approx([-11, -35], abs=0.3)
    band = panels[2].axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (
        band.min()
        == study.figure(
            CHOSEN._replace(mechanism="central-user", epsilon=1), "delta_recall_pct"
        ).low
    )


def test_the_axis_can_be_the_audited_epsilon(invent):
    cells = [Planted("EASE", "one-bit", epsilon) for epsilon in (5, 1)]
    study = invent(Planted(), *cells, seeds=[0], report={"epsilon_axis": "audited"})
    summary = pd.read_parquet(file := study.folder / "summary.parquet")
    rows = summary.query("metric == 'jaccard' and group == 'all'")
    pd.concat(
        [summary, rows.assign(metric="audited_epsilon", value=[9, 5])], ignore_index=True
    ).to_parquet(file)
    [panel] = Asked(accuracy, study).figures["figure1_recall"].panels
    assert (panel.axes.lines[0].get_xdata().tolist(), panel.axes.xaxis_inverted()) == ([5, 9], True)


def test_wide_bands_do_not_flatten_the_lines():
    low, high = view([(-30, -100, 640), (-10, -12, -8)], 0)
    assert -45 < low < -30
    assert 0 < high < 15
    assert view([(1, 0.9, 2.1), (2, math.nan, math.nan)]) == pytest.approx((0.85, 2.15))


@pytest.mark.parametrize(
    ("figure", "text"),
    [
        ((90.61, 0, 100), "90.61 [0.00, 100.00]"),
        ((0.3, 0.1, 0.5), "0.30 ± 0.20"),
        ((-0.001, math.nan, math.nan), "0.00"),
        ((math.inf, math.nan, math.nan), "∞"),
        ((math.nan,) * 3, "\N{EN DASH}"),
    ],
)
def test_an_interval_that_is_not_symmetric_shows_both_ends(figure, text):
    assert str(Entry.of(Interval(*figure), ".2f")) == text


def test_markdown_and_latex_have_the_intervals(study):
    asked, recall = Asked(accuracy, study), study.figure(CHOSEN, "recall")
    value, margin = f"{recall.value:.4f}", f"{recall.high - recall.value:.4f}"
    assert f"| {RR}, ε = 2 | {value} ± {margin} | -12." in asked.markdown("recall")
    text = markup.latex(asked.tables["recall"], lay_out(asked.tables["recall"]))
    assert rf"$\epsilon$ = 2 & {value} $\pm$ {margin} & $-$12." in text


def test_the_cheapest_reranker_that_closes_the_gap_is_named(invent):
    cells = [Planted(loss=2), Planted("EASE", RR, 2, loss=10)]
    cells += [Planted("EASE-device"), Planted("EASE-device", RR, 2, loss=1)]
    # The gap is a hundredth of the loss, less a fifth of the weight; without DP it is 0.02.
    for weight, loss in ((0.1, 10.5), (0.5, 11), (0.6, 13)):
        cells.append(Planted("EASE", RR, 2, loss, reranker="calibrated", reranker_weight=weight))
    # On the test rows, this one would win.
    cells.append(Planted("EASE", RR, 2, 9, 16, reranker="xquad", reranker_weight=0.4))
    asked = Asked(mitigation, invent(*cells))
    [sentence] = asked.answer()
    assert sentence.startswith("Judged on the validation rows, the cheapest way back to the gap")
    assert "is calibrated at weight 0.5" in sentence
    assert "from 0.10 to 0.01, against 0.02 without DP" in sentence
    [remedy] = asked.section.sentences
    assert f"under {RR} at ε = 2, by +9.9%" in remedy


def test_every_published_figure_is_compared_but_only_under_the_papers_rules(invent):
    cells = [
        Planted("ENMF"),
        *(Planted("ENMF", "one-bit", one) for one in (5, 4, 3, 2, 1, 0.1, 0.01)),
    ]
    study = invent(*cells, seeds=[0], datasets=["ml-1m"], mask="perturbed")
    asked = Asked(provenance, study)
    beside = asked.tables["published"].unrounded().set_index(["measure", "epsilon"])
    assert len(beside) == 6 + 7 * 8
    assert beside.loc[("PopLift U_low", 5), "published"] == 1.094
    ours = study.figure(Cell("ml-1m", "holdout", "ENMF"), "recall").value
    assert beside.loc[("Recall", math.inf), "difference"] == pytest.approx(ours - 0.1697)
    assert "U_low" not in asked.markdown("published")
    for change in ({"k": 5}, {"k": 10, "mask": "original"}):
        study.config.update(change)
        assert "published" not in Asked(provenance, study).tables


def test_a_run_far_from_its_other_seeds_is_named(invent, study):
    astray = invent(
        Planted(), Planted("EASE", "one-bit", 1, arp_factors={75: 1.3}), seeds=[1, 2, 75]
    )
    [warning] = provenance.warnings(astray)
    assert "seed 75 of EASE under one-bit at ε = 1 on shop (" in warning
    assert "average popularity +30%" in warning
    assert not list(provenance.warnings(study))


def test_a_run_is_not_said_to_lie_infinitely_far_above_a_median_of_zero(invent):
    study = invent(Planted(), Planted("EASE", "one-bit", 1, arp_factors={0: 0, 1: 0}))
    [warning] = provenance.warnings(study)
    assert warning.endswith("at ε = 1 on shop (the lists' average popularity above 0).")


def test_each_line_of_a_datasets_warning_is_a_notice(invent):
    study = invent(Planted(), seeds=[0])
    study.table("datasets").assign(warning="one\ntwo.").to_parquet(
        study.folder / "datasets.parquet"
    )
    assert list(data.warnings(DecidedStudy(study.folder))) == ["shop: one.", "shop: two."]


def test_the_best_model_is_marked_where_it_is_not_that_of_all_users(invent):
    other = Planted("II-B", loss=20, more_for={"gender == 'F'": -30})
    asked = Asked(served, invent(Planted(), other))
    best = asked.tables["best_model"].data.set_index("group")
    assert best.loc[["all", "gender=F", "gender=M"], "best"].tolist() == ["EASE", "II-B", "EASE"]
    assert best.index[best["differs"] == "*"].tolist() == ["gender=F"]
    assert best.loc["gender=F", "lead_ci_low"] < 0.03 < best.loc["gender=F", "lead_ci_high"]
    assert best.loc["gender:bucketed", "lead"] == pytest.approx(0.015, abs=0.001)
    assert asked.section.sentences[-1].endswith("II-B for women.")


def test_a_users_names_stay_text(invent, tmp_path):
    people = USERS.assign(**{"pay=<b>": np.where(NUMBERS % 4 == 1, "income>=50k", "a:gap")})
    people = people.rename(columns={"gender": ".a.b"})
    poor = Planted("EASE", RR, 2, more_for={"`pay=<b>` == 'income>=50k'": 30})
    name = r"=1+1 <b>|$\x_{a}$ 5%"
    study = invent(Planted(), poor, people=people, seeds=[0], datasets=[name])
    sentence = Asked(who_pays, study).answer(CHOSEN._replace(dataset=name))[0]
    assert sentence.startswith("By pay=<b>, users with pay=<b> income>=50k lose 30.")
    asked = Asked(accuracy, study)
    table = asked.tables["table3_without_dp"]
    assert r"| =1+1 \<b\>\|\$\\x\_{a}\$ 5% |" in asked.markdown(table.name)
    escaped = r"=1+1 \textless{}b\textgreater{}\textbar{}\$\textbackslash{}x\_\{a\}\$ 5\%"
    assert escaped in markup.latex(table, lay_out(table))
    write_csv(table.data.assign(change=-1.5), tmp_path / "table.csv")
    row = (tmp_path / "table.csv").read_text().splitlines()[1]
    assert row.startswith("'=1+1")
    assert row.endswith(",-1.5")


def test_the_most_exposed_group_allows_for_every_kind_that_was_searched():
    # The gap is 2.1 standard errors. One kind needs 1.96 of them, and two kinds need 2.24.
    def pair(kind, gap):
        both = {"a": Interval(0, 0, 0), "b": Interval(gap, gap - 0.196, gap + 0.196)}
        return {Group.of(kind, member): figure for member, figure in both.items()}

    attack = attacker.Attacker("attribute", "list", "gender", "auc")
    assert attacker._most_exposed(attack, pair("age", 0.21)).startswith("Clearly more exposed")
    said = attacker._most_exposed(attack, pair("age", 0.21) | pair("job", 0))
    assert said == "No group stands out beyond chance."


@pytest.mark.parametrize(("kinds", "holds"), [(["gender"], True), (["gender", "activity"], False)])
def test_the_widest_gap_in_accuracy_allows_for_every_kind(tmp_path, kinds, holds):
    # This gap too is about 2.1 standard errors.
    cells, people = [Planted(more_for={"gender == 'F'": 4.2})], USERS[["popularity_group", *kinds]]
    study = DecidedStudy(results(tmp_path, cells, seeds=[0], people=people))
    winners = with_intervals(
        served._winners(study, study.without_dp.query("group == 'all'"), CHOSEN.place)
    )
    [sentence] = served._sentences(study, winners, CHOSEN.place)
    assert sentence.endswith("beyond chance." if holds else "that large by chance.")


def test_the_page_shows_what_stands_between_backticks_as_code(invent):
    text = "Set `k: <b>`."
    study = invent(Planted(), seeds=[0], notices=[Notice(text)])
    html = page.render(study, [Section("a", "A?", text, sentences=[text])], {})
    assert html.count("Set <code>k: &lt;b&gt;</code>.") == 3
    assert "`" not in html
