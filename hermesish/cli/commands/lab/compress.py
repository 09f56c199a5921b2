"""Runs `lab compress` in the terminal: consent, progress and output."""

import asyncio
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

from hermesish.cli.commands.lab.paid_models import agree_to, running
from hermesish.cli.output import print_json, print_text, uses_colour, warn
from hermesish.files import replace_file
from hermesish.lab.compression import text_report
from hermesish.lab.compression.html_report import html_report
from hermesish.lab.compression.replay import Experiment, Result, replay
from hermesish.lab.cost_estimate import paid_calls


def run_experiment(
    experiment: Experiment,
    thresholds: Sequence[float],
    strategies: Sequence[str],
    *,
    yes: bool,
    as_json: bool,
    html: Path | None,
) -> None:
    paid = paid_calls(experiment, thresholds, strategies)
    agree_to(paid, yes=yes, instead="--strategies extractive,truncate")
    results = asyncio.run(_run_all(experiment, list(product(strategies, thresholds)), as_json))
    if not as_json:
        _print(experiment, results)
    if html:
        target = html / "compression.html" if html.is_dir() else html
        replace_file(target, html_report(experiment, results).encode(errors="replace"))
        warn(f"Wrote {target}")


async def _run_all(
    experiment: Experiment, runs: Sequence[tuple[str, float]], as_json: bool
) -> list[Result]:
    done, results = 0, []

    def advance() -> None:
        nonlocal done
        done += 1
        if sys.stderr.isatty():
            progress.show("Replaying", done / (len(runs) * len(experiment.recording.turns)))

    async with running(experiment.summary_model, experiment.answer_model) as progress:
        for strategy, threshold in runs:
            results.append(await replay(experiment, threshold, strategy, advance))
            progress.clear()
            if as_json:
                print_json(asdict(results[-1]))
    return results


def _print(experiment: Experiment, results: Sequence[Result]) -> None:
    width = min(shutil.get_terminal_size().columns, 110)
    print_text(f"{text_report.heading(experiment)}\n")
    for runs in text_report.by_strategy(results).values():
        print(text_report.text_chart(runs, width, colour=uses_colour()), end="\n\n")
    print_text(f"{text_report.text_table(results, width)}\n")
    for note in text_report.notes(experiment, results):
        print_text(textwrap.fill(note, width, break_on_hyphens=False))
