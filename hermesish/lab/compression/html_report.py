"""The results of `lab compress` as one self-contained HTML page, with no script."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from hermesish.lab.compression import plots
from hermesish.lab.compression.experiment import Experiment, LostProbe, Result
from hermesish.lab.compression.recommendation import Recommendation
from hermesish.lab.compression.text_report import (
    by_strategy,
    context_title,
    heading,
    lost_in_order,
    notes,
    rows,
)
from hermesish.text import pluralize, printable


def html_report(experiment: Experiment, results: Sequence[Result], advice: Recommendation) -> str:
    head, threshold, *body = rows(results)
    rival = advice.rival or next((run for run in results if run is not advice.run), advice.run)
    marks = ["", *("recommended" if run is advice.run else "" for run in results)]
    return Template((Path(__file__).parent / "report.html").read_text("utf-8")).substitute(
        heading=_text(heading(experiment)),
        recommended=_text(advice.run.name),
        reason=_text(advice.reason),
        plots="\n".join(_plots(experiment, results, advice.run)),
        columns="".join(f'<col class="{mark}">' for mark in marks),
        head=_row(head, "th") + _row(threshold, "th"),
        body="\n".join(_row(row, "td") for row in body),
        notes="\n".join(f"<p>{_text(note)}</p>" for note in notes(experiment, results)),
        left=_run_chooser("left", results, advice.run),
        right=_run_chooser("right", results, rival),
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _row(cells: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"


def _plots(experiment: Experiment, results: Sequence[Result], recommended: Result) -> Iterator[str]:
    if finished := [run for run in results if run.retention is not None and not run.error]:
        yield plots.retention_against_cost("Retention against cost", finished, recommended)
    title = context_title(experiment)
    for runs in by_strategy(results):
        unit = title.split()[-1].capitalize()
        yield plots.context_over_time(f"{title}, {runs[0].strategy}", runs, unit)


def _run_chooser(side: str, results: Sequence[Result], chosen: Result) -> str:
    """A radio button for each run. The style sheet shows the run whose button is checked."""
    return "\n".join(
        f'<input type="radio" name="{side}" id="{side}-{index}"{" checked" * (run is chosen)}>'
        f'<label for="{side}-{index}">{_text(run.name)}</label>'
        f"<section>{_run_details(run)}</section>"
        for index, run in enumerate(results)
    )


def _run_details(run: Result) -> str:
    empty = "The older turns were dropped." if run.compressions else "Nothing was compressed."
    lost = "".join(map(_lost_item, lost_in_order(run)))
    return (
        f"<h3>After the last compression</h3><pre>{_text(run.compressed_text or empty)}</pre>"
        f"<h3>Lost: {pluralize(len(run.lost), 'probe')}</h3><ul>{lost}</ul>"
    )


def _lost_item(lost: LostProbe) -> str:
    before, answer, after = lost.quote.partition(lost.answer or lost.quote)
    marked = f"<mark>{_text(answer)}</mark>" if answer and lost.answer else _text(answer)
    facts = [
        _text(lost.query if lost.kind == "question" else lost.kind),
        f"said in turn {lost.said_in_turn}, needed in turn {lost.needed_in_turn}",
        *(["recall brought it back"] if lost.recalled else []),
    ]
    quote = f"<q>{_text(before)}{marked}{_text(after)}</q>"
    return f"<li>{quote}<small>{' · '.join(facts)}</small></li>"
