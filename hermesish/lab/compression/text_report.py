"""The results of `lab compress` in the terminal, and the wording that the HTML report shares."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from textwrap import TextWrapper

from rich.cells import chop_cells

from hermesish.lab.charts import line_chart
from hermesish.lab.compression.experiment import Experiment, LostProbe, Result
from hermesish.lab.compression.generated_probes import GeneratedProbe
from hermesish.lab.compression.recommendation import Recommendation
from hermesish.lab.compression.retention import MAX_CHECKPOINTS
from hermesish.lab.costs import format_cost
from hermesish.text import one_line, pluralize, printable

_QUOTES_PER_RUN = 3


def _format_share(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


_RETENTION_ROWS: dict[str, Callable[[Result], str]] = {
    "Compressions": lambda run: str(run.compressions),
    "  by the fallback": lambda run: str(run.fallbacks or ""),
    "Retention": lambda run: _format_share(run.retention),
    "  with recall": lambda run: _format_share(run.retention_with_recall),
}
_OTHER_ROWS: dict[str, Callable[[Result], str]] = {
    "Answer score": lambda run: _format_share(run.answer_score),
    "Instructions kept": lambda run: (
        f"{run.instructions_kept} of {run.instructions}" if run.instructions else ""
    ),
    "Mean context": lambda run: f"{run.mean_context:,}",
    "Peak context": lambda run: f"{run.peak_context:,}",
    "Input tokens": lambda run: f"{run.input_tokens:,}",
    "Summary tokens": lambda run: f"{run.summary_tokens:,}" if run.summary_tokens else "",
    "Cost": lambda run: format_cost(run.cost),
    "Cost with caching": lambda run: format_cost(run.cost_with_caching),
    "Waits": lambda run: str(run.waits),
    "Waiting": lambda run: f"{run.waiting_seconds:.1f} s",
    "Compressing": lambda run: f"{run.compressing_seconds:.1f} s",
    "Stopped after turn": lambda run: str(run.turns) if run.error else "",
}


def rows(results: Sequence[Result]) -> list[list[str]]:
    """One column per run, under two heading rows. Empty rows are left out."""
    kinds = sorted({kind for run in results for kind in run.retention_by_kind})
    table = [
        *([name, *map(cell, results)] for name, cell in _RETENTION_ROWS.items()),
        *(
            [f"  of {kind}s", *(_format_share(run.retention_by_kind.get(kind)) for run in results)]
            for kind in kinds
        ),
        *([name, *map(cell, results)] for name, cell in _OTHER_ROWS.items()),
    ]
    return [
        ["Strategy", *(run.strategy for run in results)],
        ["Threshold", *(f"{run.threshold:.0%}" for run in results)],
        *(row for row in table if any(row[1:])),
    ]


def heading(experiment: Experiment) -> str:
    recording = experiment.recording
    requests = len(recording.rounds)
    counts = [
        pluralize(recording.turns, "turn"),
        *([pluralize(requests, "request")] if requests > recording.turns else []),
        pluralize(len(experiment.probes), "probe"),
    ]
    return f"{recording.title}: {', '.join(counts)}, a window of {experiment.window:,} tokens"


def notes(experiment: Experiment, results: Sequence[Result]) -> list[str]:
    lines = [_retention_note(experiment, results[0])] if experiment.probes else []
    prices = f"Costs are what the chat would cost at the list prices of {experiment.prices}"
    is_own = experiment.prices == experiment.settings.model.name
    lines.append(f"{prices}{'' if is_own else ', which is not your model'}. No tool was run.")
    summary_models = {run.summary_model for run in results if run.summary_model}
    lines += [
        f"Summaries were written by {model}; their cost is added." for model in summary_models
    ]
    lines += {f"Probes were answered by {run.answer_model}." for run in results if run.answer_model}
    return lines + [f"{run.name}: {run.error}" for run in results if run.error]


def _retention_note(experiment: Experiment, run: Result) -> str:
    method = "words and meaning" if run.embeddings else "words"
    generated = [probe for probe in experiment.probes if isinstance(probe, GeneratedProbe)]
    if not generated:
        return (
            "Retention is the share of the probes' evidence that is in the request, averaged over "
            f"up to {MAX_CHECKPOINTS} turns of the second half. With recall, the probe is the next "
            f"message, and what it brings up by {method} counts too."
        )
    unused = sum(probe.used_by is None for probe in generated)
    others = f" Few came back, so {unused} other details were asked for at a later point."
    return (
        "The probes are details that a later message used again, and retention is the share that "
        f"was still in the request by then.{others if unused else ''} With recall, what was "
        f"brought up by {method} counts too."
    )


def lost_in_order(run: Result) -> list[LostProbe]:
    """Each once, starting with those that recall did not bring back."""
    ordered = sorted(run.lost, key=lambda lost: (bool(lost.recalled), -len(lost.answer)))
    firsts = {(lost.answer, lost.quote): lost for lost in reversed(ordered)}
    return [lost for lost in ordered if firsts[lost.answer, lost.quote] is lost]


def by_strategy(results: Sequence[Result]) -> list[list[Result]]:
    return [list(runs) for _, runs in groupby(results, lambda run: run.strategy)]


def context_title(experiment: Experiment) -> str:
    has_tools = len(experiment.recording.rounds) > experiment.recording.turns
    return f"Context size by {'request' if has_tools else 'turn'}"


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


def _lost_lines(run: Result, width: int) -> Iterator[str]:
    yield f"Lost by {run.name}: {pluralize(len(run.lost), 'probe')}"
    for lost in lost_in_order(run)[:_QUOTES_PER_RUN]:
        line = printable(f"  turn {lost.said_in_turn}: “{one_line(lost.quote, 300)}”")
        first, *rest = chop_cells(line, width - 2)
        yield f"{first}…”" if rest else first


def _charts(
    experiment: Experiment, results: Sequence[Result], width: int, colour: bool
) -> Iterator[str]:
    for runs in by_strategy(results):
        if any(run.compressions for run in runs) and len(experiment.recording.rounds) > 1:
            series = {f"{run.threshold:.0%}": run.context_by_request for run in runs}
            title = printable(f"{context_title(experiment)}, {runs[0].strategy}")
            yield line_chart(title, series, chart_top(runs), width, colour)


def report(
    experiment: Experiment,
    results: Sequence[Result],
    advice: Recommendation,
    width: int,
    colour: bool,
) -> str:
    fill = TextWrapper(width, break_on_hyphens=False).fill
    parts = [
        _table(results, width),
        "\n".join(map(fill, notes(experiment, results))),
        "\n".join(line for run in results if run.lost for line in _lost_lines(run, width)),
        f"Recommended: {advice.run.name}\n{fill(advice.reason)}",
    ]
    charts = _charts(experiment, results, width, colour)
    return "\n\n".join(
        [printable(heading(experiment)), *charts, *map(printable, filter(None, parts))]
    )
