"""The results of `lab compress` as a table and a chart in the terminal."""

from collections.abc import Callable, Sequence
from itertools import groupby
from textwrap import TextWrapper

from hermesish.lab.charts import line_chart
from hermesish.lab.compression.replay import MAX_CHECKPOINTS, Experiment, Result
from hermesish.text import printable


def _format_share(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


_ROWS: dict[str, Callable[[Result], str]] = {
    "Compressions": lambda run: str(run.compressions),
    "  by the fallback": lambda run: str(run.fallbacks or ""),
    "Retention": lambda run: _format_share(run.retention),
    "  with recall": lambda run: _format_share(run.retention_with_recall),
    "Answer score": lambda run: _format_share(run.answer_score),
    "Instructions kept": lambda run: f"{run.instructions_kept} of {run.instructions}",
    "Mean context": lambda run: f"{run.mean_context:,}",
    "Peak context": lambda run: f"{run.peak_context:,}",
    "Input tokens": lambda run: f"{run.input_tokens:,}",
    "Summary tokens": lambda run: f"{run.summary_tokens:,}",
    "Cost": lambda run: f"${run.cost:.3f}",
    "Cost with caching": lambda run: f"${run.cost_with_caching:.3f}",
    "Waiting": lambda run: f"{run.waiting_seconds:.1f} s",
    "Compressing": lambda run: f"{run.compressing_seconds:.1f} s",
}


def rows(results: Sequence[Result]) -> list[list[str]]:
    """One column per run, under two heading rows. Empty rows are left out."""
    table = [[name, *map(cell, results)] for name, cell in _ROWS.items()]
    return [
        ["Strategy", *(run.strategy for run in results)],
        ["Threshold", *(f"{run.threshold:.0%}" for run in results)],
        *(row for row in table if any(row[1:])),
    ]


def heading(experiment: Experiment) -> str:
    recording = experiment.recording
    return (
        f"{recording.title}: {len(recording.turns):,} turns, {len(experiment.probes):,} probes, "
        f"a window of {experiment.window:,} tokens"
    )


def notes(experiment: Experiment, results: Sequence[Result]) -> list[str]:
    method = "words and meaning" if results[0].embeddings else "words"
    lines = [
        "Retention is the share of the probes' evidence that is in the request, averaged over "
        f"up to {MAX_CHECKPOINTS} turns of the second half. With recall, the probe is the next "
        f"message, and what it brings up by {method} counts too.",
        f"Costs are what the chat would cost at the list prices of {experiment.prices}. "
        "Replies come from the recording.",
    ]
    summary_models = {run.summary_model for run in results if run.summary_model}
    lines += [f"Summaries were written by {model}." for model in summary_models]
    lines += {f"Probes were answered by {run.answer_model}." for run in results if run.answer_model}
    if not experiment.probes:
        lines[0] = "No names, numbers or identifiers could be drawn as probes. Give --probes."
    if not any(run.compressions for run in results):
        lines.append("Nothing was compressed. Try a smaller --window.")
    return lines


def by_strategy(results: Sequence[Result]) -> list[list[Result]]:
    return [list(runs) for _, runs in groupby(results, lambda run: run.strategy)]


def chart_top(runs: Sequence[Result]) -> int:
    return min(runs[0].window, max(run.peak_context for run in runs) * 5 // 4)


def _table(results: Sequence[Result], width: int) -> str:
    table = rows(results)
    label_width = max(len(row[0]) for row in table)
    cell_width = max(len(cell) for row in table for cell in row[1:]) + 2
    per_block = max(1, (width - label_width) // cell_width)
    blocks = []
    for start in range(1, len(results) + 1, per_block):
        columns = min(per_block, len(results) + 1 - start)
        template = f"{{:<{label_width}}}" + f"{{:>{cell_width}}}" * columns
        lines = [template.format(row[0], *row[start:]) for row in table]
        blocks.append("\n".join([*lines[:2], "─" * len(lines[0]), *lines[2:]]))
    return "\n\n".join(blocks)


def report(experiment: Experiment, results: Sequence[Result], width: int, colour: bool) -> str:
    charts = []
    for runs in by_strategy(results):
        series = {f"{run.threshold:.0%}": run.context_by_turn for run in runs}
        title = f"Context size by turn, {runs[0].strategy}"
        charts.append(line_chart(printable(title), series, chart_top(runs), width, colour))
    wrapper = TextWrapper(width, break_on_hyphens=False)
    footer = "\n".join([_table(results, width), "", *map(wrapper.fill, notes(experiment, results))])
    return "\n\n".join([printable(heading(experiment)), *charts, printable(footer)])
