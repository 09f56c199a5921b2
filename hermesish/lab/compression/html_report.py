"""The results of `lab compress` as one self-contained HTML page."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from hermesish.lab.charts import x_ticks, y_ticks
from hermesish.lab.compression.replay import Experiment, Result
from hermesish.lab.compression.text_report import by_strategy, chart_top, heading, notes, rows

_COLOURS = ("#3b74d9", "#d9822b", "#2e9e6b", "#b455c9", "#1fa3b5", "#d14b4b")
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _PAD = 760, 260, 64, 28, 14


def html_report(experiment: Experiment, results: Sequence[Result]) -> str:
    head, threshold, *body = rows(results)
    return Template((Path(__file__).parent / "report.html").read_text("utf-8")).substitute(
        heading=escape(heading(experiment)),
        head=_row(head, "th") + _row(threshold, "th"),
        body="\n".join(_row(row, "td") for row in body),
        notes="\n".join(f"<p>{escape(note)}</p>" for note in notes(experiment, results)),
        charts="\n".join([_retention_chart(results), *map(_context_chart, by_strategy(results))]),
    )


def _row(cells: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _figure(title: str, legend: str, height: int, shapes: Sequence[str]) -> str:
    opening = f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(title)}">'
    return f"<h2>{escape(title)}{legend}</h2>\n{opening}{''.join(shapes)}</svg>"


def _label(x: float, y: float, text: str, anchor: str = "end") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _retention_chart(results: Sequence[Result]) -> str:
    thresholds = list(dict.fromkeys(run.threshold for run in results))
    shapes = []
    for index, run in enumerate(run for run in results if run.retention is not None):
        y, length = index * 28 + 4, (run.retention or 0) * (_WIDTH - 190)
        colour = _COLOURS[thresholds.index(run.threshold) % len(_COLOURS)]
        shapes += [
            _label(120, y + 15, f"{run.strategy} {run.threshold:.0%}"),
            f'<rect x="130" y="{y}" width="{length:.0f}" height="20" rx="3" fill="{colour}"/>',
            _label(138 + length, y + 15, f"{run.retention:.2f}", "start"),
        ]
    return _figure("Retention", "", len(shapes) // 3 * 28 + 4, shapes) if shapes else ""


def _context_chart(runs: Sequence[Result]) -> str:
    turns, top = runs[0].turns, chart_top(runs)

    def x(turn: float) -> float:
        return _LEFT + (turn - 1) / (turns - 1) * (_WIDTH - _LEFT - _PAD)

    def y(size: float) -> float:
        return _PAD + (1 - size / top) * (_HEIGHT - _BOTTOM - _PAD)

    shapes, legend = [], ""
    for level in y_ticks(top):
        shapes.append(f'<path class="grid" d="M{_LEFT} {y(level):.0f}H{_WIDTH - _PAD}"/>')
        shapes.append(_label(_LEFT - 8, y(level) + 4, f"{level:,}"))
    shapes += [_label(x(turn), _HEIGHT - 6, str(turn), "middle") for turn in x_ticks(turns)]
    for index, run in enumerate(runs):
        colour = _COLOURS[index % len(_COLOURS)]
        sizes = enumerate(run.context_by_turn, 1)
        points = " ".join(f"{x(turn):.1f},{y(size):.1f}" for turn, size in sizes)
        shapes.append(f'<polyline points="{points}" stroke="{colour}"/>')
        legend += f' <span style="color:{colour}">━ {run.threshold:.0%}</span>'
    return _figure(f"Context size by turn, {runs[0].strategy}", legend, _HEIGHT, shapes)
