"""The text that a run ends with, which is stored as decision.txt."""

from collections.abc import Iterator, Sequence

from noisyrec.analysis.decision.rule import SHIP
from noisyrec.report.choice import Choice, DecidedStudy
from noisyrec.report.questions import studied
from noisyrec.report.section import Section
from noisyrec.report.story import NOT_COVERED, rung_figures, tell, topics


def plain_lines(study: DecidedStudy, sections: Sequence[Section]) -> list[str]:
    """Return each dataset's decision, and the findings of a study with no proven mechanism."""
    lines: list[str] = []
    for choice in study.choices.values() if study.decides else ():
        lines += ["", *_decision(choice)]
    if not study.has_proof:
        lines += ["", studied.nothing_to_ship(study)]
        for heading, texts in findings(study, sections):
            lines += ["", heading, *(f"  {topic}: {text}" for topic, text in texts.items())]
    # A user's name for a dataset or a group may hold line breaks, or a terminal's control codes.
    return ["".join(one if one.isprintable() else " " for one in line) for line in lines[1:]]


def findings(
    study: DecidedStudy, sections: Sequence[Section]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield headings with sentences by topic: at each mechanism's most noise, then overall."""
    telling = [section for section in sections if section.finding]
    for setting in study.noisiest:
        texts = {one.finding: " ".join(one.answer(study, setting)) for one in telling}
        heading = f"{study.places[setting.place]}, {study.shown(setting)}"
        yield heading, {topic: text for topic, text in texts.items() if text}
    if overall := {one.finding: " ".join(one.sentences) for one in telling if one.sentences}:
        yield "In the whole study", overall


def _decision(choice: Choice) -> Iterator[str]:
    wishes, (dataset, protocol) = choice.wishes, choice.place
    story = tell(choice, wishes)
    share = f" for each of {wishes.planned} releases" * (wishes.planned > 1)
    distrust = ", without a trusted server" * (not wishes.trust_server)
    yield (
        f"{choice.study.display(dataset)}, {studied.judged_on(protocol)}, for a loss of up to "
        f"{wishes.tolerated_loss_pct:g}% and a whole-user ε of up to {wishes.ceiling:g}{share}"
        f"{distrust}: {story.headline} {story.reason}"
    )
    about = topics(choice, story.decision.option) if story.decision.option else {}
    yield from (f"{topic}: {text}" for topic, text in about.items() if topic != NOT_COVERED)
    yield from story.remarks
    if story.forecast and story.decision.verdict != SHIP:
        yield f"More users: {' '.join(story.forecast)}"
    figures = [rung_figures(option, wishes) for option, _ in story.rungs]
    if figures:
        rows = [list(figures[0]), *(list(one.values()) for one in figures)]
        widths = [2 + max(map(len, column)) for column in zip(*rows, strict=True)]
        names = [f"{choice.name(option.setting)} ({standing})" for option, standing in story.rungs]
        for row, name in zip(rows, ["Best setting", *names], strict=True):
            yield f"{''.join(map(str.rjust, row, widths))}  {name}"
    for at, step in enumerate(story.steps):
        yield f"{'Or' if at else 'Next'}: {step.text}"
        yield from (f"  {label}:  {text}" for label, text in step.lines)
