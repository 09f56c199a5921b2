"""The results of `lab compress` as a table and a chart in the terminal."""

from collections.abc import Callable, Mapping, Sequence

from hermesish.lab.compression.replay import CHECKPOINTS, Experiment, Result

_MARKS = "•+xo#*"
_COLOURS = ("blue+", "orange+", "green+", "magenta+", "cyan+", "red+")


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


_ROWS: dict[str, Callable[[Result], str]] = {
    "Compressions": lambda it: str(it.compressions),
    "  by the fallback": lambda it: str(it.fallbacks or ""),
    "Retention": lambda it: _share(it.retention),
    "  with recall": lambda it: _share(it.retention_with_recall),
    "Answer score": lambda it: _share(it.answer_score),
    "Instructions kept": lambda it: f"{it.instructions_kept} of {it.instructions}",
    "Mean context": lambda it: f"{it.mean_context:,}",
    "Peak context": lambda it: f"{it.peak_context:,}",
    "Input tokens": lambda it: f"{it.input_tokens:,}",
    "Summary tokens": lambda it: f"{it.summary_tokens:,}",
    "Cost": lambda it: f"${it.cost:.3f}",
    "Cost with caching": lambda it: f"${it.cost_with_caching:.3f}",
    "Waiting": lambda it: f"{it.waiting_seconds:.1f} s",
    "Compressing": lambda it: f"{it.compressing_seconds:.1f} s",
}


def rows(results: Sequence[Result]) -> list[list[str]]:
    """A column a run, under two rows of headings. A measure that nothing has is left out."""
    table = [[name, *map(cell, results)] for name, cell in _ROWS.items()]
    return [
        ["Strategy", *(it.strategy for it in results)],
        ["Threshold", *(f"{it.threshold:.0%}" for it in results)],
        *(row for row in table if any(row[1:])),
    ]


def heading(experiment: Experiment) -> str:
    recording = experiment.recording
    return (
        f"{recording.title}: {len(recording.turns):,} turns, {len(experiment.probes):,} probes, "
        f"a window of {experiment.window:,} tokens"
    )


def notes(experiment: Experiment, results: Sequence[Result]) -> list[str]:
    means = "words and meaning" if results[0].embeddings else "words"
    lines = [
        "Retention is the share of the probes' evidence that is in the request, averaged over "
        f"up to {CHECKPOINTS} turns of the second half. With recall, the probe is the next "
        f"message, and what it brings up by {means} counts too.",
        f"Costs are what the chat would cost at the list prices of {experiment.prices}. "
        "Replies come from the recording.",
    ]
    lines += {
        f"Summaries were written by {it.summary_model}." for it in results if it.summary_model
    }
    lines += {f"Probes were answered by {it.answer_model}." for it in results if it.answer_model}
    if not experiment.probes:
        lines[0] = "No names, numbers or identifiers could be drawn as probes. Give --probes."
    if not any(it.compressions for it in results):
        lines.append("Nothing was compressed. Try a smaller --window.")
    return lines


def by_strategy(results: Sequence[Result]) -> dict[str, list[Result]]:
    names = dict.fromkeys(it.strategy for it in results)
    return {name: [it for it in results if it.strategy == name] for name in names}


def text_table(results: Sequence[Result], width: int) -> str:
    table = rows(results)
    label = max(len(row[0]) for row in table)
    column = max(len(cell) for row in table for cell in row[1:]) + 2
    fitting = max(1, (width - label) // column)
    blocks = [
        [
            f"{row[0]:<{label}}" + "".join(f"{it:>{column}}" for it in row[at : at + fitting])
            for row in table
        ]
        for at in range(1, len(results) + 1, fitting)
    ]
    return "\n\n".join("\n".join([*it[:2], "─" * len(it[0]), *it[2:]]) for it in blocks)


def text_chart(runs: Sequence[Result], width: int, *, colour: bool) -> str:
    top = min(runs[0].window, max(run.peak_context for run in runs) * 5 // 4)
    series = {f"{run.threshold:.0%}": run.context_by_turn for run in runs}
    return line_chart(f"Context size by turn, {runs[0].strategy}", series, top, width, colour)


def line_chart(
    title: str, series: Mapping[str, Sequence[int]], top: int, width: int, colour: bool
) -> str:
    import plotext

    figure, length = plotext.figure, max(map(len, series.values()))
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.theme("colorless")
    figure.plot_size(width, 14)
    legend = []
    for at, (name, values) in enumerate(series.items()):
        mark = _MARKS[at % len(_MARKS)]
        marker = plotext.marker(mark, plotext.pixel(_COLOURS[at % len(_COLOURS)]))
        figure.draw(figure.signal(list(range(1, length + 1)), list(values), marker=marker))
        legend.append(f"{mark} {name}")
    levels = [top * step // 4 for step in range(5)]
    figure.ruler("y").lim(0, top)
    figure.ruler("y").ticks(levels, [f"{level:,}" for level in levels])
    steps = sorted({max(1, length * step // 5) for step in range(6)})
    figure.ruler("x").ticks(steps, list(map(str, steps)))
    drawn = str(figure.build().string(colorless=not colour)).rstrip()
    return f"{title}   {'   '.join(legend)}\n{drawn}"
