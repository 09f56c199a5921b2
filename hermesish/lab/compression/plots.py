"""The plots of `lab compress`, as SVG."""

import math
from collections.abc import Sequence
from html import escape
from itertools import count

from msgspec import Struct

from hermesish.lab.compression.experiment import Result
from hermesish.lab.compression.text_report import by_strategy
from hermesish.text import printable

WIDTH, HEIGHT = 440, 300

_COLOURS = ("#3b74d9", "#d9772b", "#2e9e6b", "#b455c9", "#1fa3b5", "#d14b4b")
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, WIDTH - 24, 62, HEIGHT - 42
_STYLE = """<style>
.plot text { font: 12px system-ui, sans-serif; fill: #444; }
.plot .title { font-size: 14px; font-weight: 600; fill: #111; }
.plot .grid { stroke: #e2e2e2; }
.plot polyline { fill: none; stroke-width: 1.5; stroke-linejoin: round; }
</style>"""


class _Axes(Struct, frozen=True):
    """Both start at zero."""

    x_ticks: Sequence[float]
    y_ticks: Sequence[float]

    def point(self, x: float, y: float) -> tuple[float, float]:
        across = _LEFT + x / self.x_ticks[-1] * (_RIGHT - _LEFT)
        return round(across, 1), round(_BOTTOM - y / self.y_ticks[-1] * (_BOTTOM - _TOP), 1)

    def draw(self, x_title: str, x_format: str) -> list[str]:
        shapes = [_text((_LEFT + _RIGHT) / 2, HEIGHT - 8, x_title, "middle")]
        for level in self.y_ticks:
            y = self.point(0, level)[1]
            shapes.append(f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>')
            shapes.append(_text(_LEFT - 6, y + 4, f"{level:,.10g}", "end"))
        for place in self.x_ticks:
            label = x_format.format(place)
            shapes.append(_text(self.point(place, 0)[0], _BOTTOM + 16, label, "middle"))
        return shapes


def retention_against_cost(title: str, results: Sequence[Result], recommended: Result) -> str:
    """A dot for each run, and above it a ring for the same run with recall."""
    axes = _Axes(_ticks(max(run.cost_with_caching for run in results) * 1.15), _ticks(1))
    shapes = axes.draw("Cost with caching", "${:,.10g}")
    strategies = by_strategy([run for run in results if run.retention is not None])
    dots = {id(run): axes.point(run.cost_with_caching, run.retention or 0) for run in results}
    taken = list(dots.values())
    for runs, colour in zip(strategies, _colours(len(strategies)), strict=True):
        shapes.append(_polyline(sorted(dots[id(run)] for run in runs), colour))
        for run in runs:
            (x, y), ring = dots[id(run)], axes.point(0, run.retention_with_recall or 0)[1]
            name = escape(printable(run.name))
            tip = f"{name}: {run.retention:.2f}, with recall {run.retention_with_recall:.2f}"
            shapes.append(
                f'<g stroke="{colour}"><title>{tip}</title>'
                f'<path d="M{x} {y}V{ring}" stroke-dasharray="2 3"/>'
                f'<circle cx="{x}" cy="{ring}" r="4" fill="#fff" stroke-width="1.5"/>'
                f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/></g>'
            )
            label = f"{run.threshold:.0%}{' ★' if run is recommended else ''}"
            left, middle = _free_place(x, y, taken)
            shapes.append(_text(left, middle + 4, label, "middle", colour))
    key = "● retention   ○ with recall   ★ recommended"
    shapes.append(_text(_LEFT, 51, key.replace("   ", "\u2003")))
    return _plot(title, [runs[0].strategy for runs in strategies], shapes)


def context_over_time(title: str, runs: Sequence[Result], x_title: str) -> str:
    length = max(len(run.context_by_request) for run in runs)
    axes = _Axes(_ticks(max(5, length)), _ticks(max(run.peak_context for run in runs)))
    shapes = [*axes.draw(x_title, "{:,.10g}"), _text(_LEFT, 51, "Tokens")]
    for run, colour in zip(runs, _colours(len(runs)), strict=True):
        points = [axes.point(x, y) for x, y in enumerate(run.context_by_request, 1)]
        shapes.append(_polyline(points, colour))
    return _plot(title, [f"{run.threshold:.0%}" for run in runs], shapes)


def _plot(title: str, legend: Sequence[str], shapes: Sequence[str]) -> str:
    title = escape(printable(title))
    entries = (
        f'<tspan dx="{14 * bool(index)}" style="fill:{colour}">━ {escape(printable(name))}</tspan>'
        for index, (name, colour) in enumerate(zip(legend, _colours(len(legend)), strict=True))
    )
    return (
        f'<svg class="plot" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{_STYLE}'
        f'<rect width="{WIDTH}" height="{HEIGHT}" rx="6" fill="#fff"/>'
        f'<text class="title" x="{_LEFT}" y="19">{title}</text>'
        f'<text x="{_LEFT}" y="36">{"".join(entries)}</text>{"".join(shapes)}</svg>'
    )


def _free_place(x: float, y: float, taken: list[tuple[float, float]]) -> tuple[float, float]:
    """The nearest place for a dot's label that covers no other dot or label. It is then taken."""
    places = ((x + side, y + down) for down in count(6, 7) for side in (26, -26))
    place = next(
        (left, top)
        for left, top in places
        if all(abs(left - other[0]) > 25 or abs(top - other[1]) > 12 for other in taken)
    )
    taken.append(place)
    return place


def _ticks(highest: float) -> list[float]:
    """Round steps from zero that reach this value."""
    least = max(highest, 1e-5) / 5
    unit = 10 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return [step * index for index in range(math.ceil(5 * least / step) + 1)]


def _colours(size: int) -> list[str]:
    return [_COLOURS[index % len(_COLOURS)] for index in range(size)]


def _polyline(points: Sequence[tuple[float, float]], colour: str) -> str:
    return f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" stroke="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "") -> str:
    style = f' style="fill:{colour}"' if colour else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(text)}</text>'
