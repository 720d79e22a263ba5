"""What is proven of each setting, and what does the audit find?"""

import math
from collections.abc import Iterator

import pandas as pd

from noisyrec.analysis.results.keys import Cell, cells_of
from noisyrec.analysis.results.study import BY_EPSILON, SPLIT
from noisyrec.privacy.guarantees.kinds import AUDIT_SLACK, Distributed
from noisyrec.report.canvas import RULE, Drawing, looks
from noisyrec.report.choice import DecidedStudy
from noisyrec.report.labels import Heading, listed, opening
from noisyrec.report.section import Exhibit, Section
from noisyrec.report.table import ReportTable

_WORST = {"color": "#000000", "marker": "v"}


def section(study: DecidedStudy) -> Section | None:
    if not study.choices:
        return None
    exhibits: list[Exhibit] = [_guarantees(study), _deployment(study)]
    if len(audit := study.table("audit")):
        exhibits = [_figure(study, audit), *exhibits, _profiles(study, audit)]
    return Section(
        "privacy",
        "What is proven, and what does the audit find?",
        "A guarantee is a proven upper bound on ε. The audit attacks the mechanism's own code on "
        "the worst item and user that it can find, which gives a lower bound at 95%: a better "
        "attack may find more. For central DP it replays the training instead, which checks the "
        "code against the proof, and is no attack's bound. These results are for experiments, not "
        "for releasing data.",
        _answer,
        sentences=list(_failures(study)),
        exhibits=exhibits,
        finding="Privacy",
    )


def _answer(study: DecidedStudy, setting: Cell) -> Iterator[str]:
    given = study.guarantee(setting)
    yield f"{opening(given.summary)}. {given.promise} {given.exclusions * given.proven}".strip()
    if isinstance(given, Distributed):
        yield (
            f"Each user uploads {given.upload_bytes / 1e3:,.0f} kB in {given.rounds:.0f} rounds. "
            f"If only half as many are honest, ε is {given.epsilon_at_half_honest:.2f}."
        )
    found = given.worst_audited_epsilon
    if not given.audited or given.ruled_out:
        return
    if given.proven:
        check = (
            "The audit's lower bound is" if given.perturbs_rows else "Replaying its training gives"
        )
        fit = (
            "within" if found <= given.guaranteed_epsilon else "by no more than its own error above"
        )
        yield f"{check} {found:.2f}, {fit} the proven ε."
    elif found > setting.epsilon + AUDIT_SLACK:
        yield "It leaks more than its ε says."
    else:
        yield "The audit found no more than its ε says, which is no proof."


def _failures(study: DecidedStudy) -> Iterator[str]:
    for place, name in study.places.items():
        refuted: dict[str, None] = {}
        endless: dict[str, None] = {}
        for setting, given in study.guarantees.items():
            if setting.place == place and given.refuted:
                found = given.worst_audited_epsilon
                size = f"{found:.3g}" if math.isfinite(found) else "no finite ε"
                refuted[f"{study.shown(setting.plain)} ({size})"] = None
            elif setting.place == place and given.ruled_out:
                endless[study.shown(setting).privacy] = None
        if refuted:
            yield (
                f"On {name}, the audit finds more than the proof allows for {listed(refuted)}. "
                "That is a fault in the code or the proof, so they count as unproven."
            )
        if endless:
            yield (
                f"On {name}, no finite ε was found for {listed(endless)}: the audit's best "
                "attack never guessed wrong, so only the number of trials limits its figure."
            )


def _guarantees(study: DecidedStudy) -> ReportTable:
    rows = study.privacy
    given = [*map(study.guarantee, cells_of(rows))]
    checks = [
        "not audited" if not one.audited
        else "refutes the proof" if one.refuted
        else "no finite ε found" if one.ruled_out
        else one.check_name
        for one in given
    ]  # fmt: skip
    proven = pd.Series([one.proven for one in given], rows.index)
    bounds = pd.Series([one.guaranteed_epsilon for one in given], rows.index).where(proven)
    return ReportTable(
        "guarantees",
        "The guarantee and the audit of each setting",
        "Only central DP trusts the server. A dash stands for nothing proven or "
        f"found.{study.caveat}",
        rows.assign(proven_epsilon=bounds, audit=checks),
        BY_EPSILON,
        {
            "trust": Heading("Kind"),
            "unit": Heading("Protects one"),
            "proven_epsilon": Heading("Proven ε", ".6g"),
            "delta": Heading("δ", "g"),
            "worst_audited_epsilon": Heading("Audited ε, worst case", ".2f"),
            "audit": Heading("Audit"),
        },
        shown={name: rows[name].where(proven) for name in ("unit", "delta")},
    )


def _deployment(study: DecidedStudy) -> ReportTable:
    return ReportTable(
        "deployment",
        "What distributed DP needs of each user, for one training",
        "A user uploads every number of every sum, zeros too. The last two columns give the ε that "
        "is left if fewer users add their noise than the setting counts on.",
        study.privacy.dropna(subset="upload_bytes"),
        BY_EPSILON,
        {
            "upload_bytes": Heading("Bytes uploaded", ",.0f"),
            "rounds": Heading("Rounds", ".0f"),
            "bits": Heading("Bits a number", ".0f"),
            "honest": Heading("Share counted on", "g"),
            "epsilon_at_half_honest": Heading("ε with half of those", ".2f"),
            "epsilon_at_tenth_honest": Heading("ε with a tenth", ".2f"),
        },
    )


def _profiles(study: DecidedStudy, audit: pd.DataFrame) -> ReportTable:
    return ReportTable(
        "audit",
        "The audit of a small, a median and a large profile",
        "What one ordinary item's presence in the output reveals, by the mechanism's formula and "
        f"by an attack of up to {study.config['audit']['trials']:,} trials a side. That many "
        "trials limit how high the attack's lower bound can be.",
        audit,
        [*SPLIT, "mechanism", "epsilon", "profile"],
        {
            "profile_size": Heading("Items", ","),
            "analytic_epsilon": Heading("ε by formula", ".2f"),
            "audited_epsilon": Heading("Audited ε", ".2f"),
        },
    )


def _figure(study: DecidedStudy, audit: pd.DataFrame) -> Drawing:
    drawing = Drawing("audit", "The audit's lower bounds, against the ε that sets the noise.")
    cases = audit.groupby([*SPLIT, "mechanism"], sort=False)
    for (dataset, protocol, mechanism), own in drawing.fitting(cases):
        axes = drawing.panel(study.titled((dataset, protocol), study.display(mechanism)))
        worst = study.privacy.merge(own[[*SPLIT, "mechanism", "epsilon"]])
        worst = worst[["epsilon", "worst_audited_epsilon"]].drop_duplicates("epsilon")
        axes.plot(*worst.to_numpy(float).T, zorder=3, **drawing.key("worst case found", _WORST))
        for profile, look in looks(own["profile"].unique()).items():
            points = own.loc[own["profile"] == profile, ["epsilon", "audited_epsilon"]]
            look = drawing.key(f"{profile} profile", look | {"linewidth": 0.8, "markersize": 3})
            axes.plot(*points.to_numpy(float).T, **look)
        ends = [0, own["epsilon"].max()]
        axes.plot(ends, ends, **drawing.key("as its ε says", RULE))
        axes.invert_xaxis()
        axes.set(xlabel="ε (more noise →)", ylabel="Audited ε")
        axes.grid(axis="y")
    return drawing
