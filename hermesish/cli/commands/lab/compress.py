"""`hermesish lab compress`."""

import sys
import textwrap
from dataclasses import asdict
from itertools import count, product
from pathlib import Path
from typing import Annotated

import typer

from hermesish.cli.options import (
    AsJson,
    ModelName,
    PresetName,
    WorkspaceName,
    Yes,
    open_workspace,
    setting_flags,
)
from hermesish.cli.output import print_json, print_text, report_width, uses_colour, warn
from hermesish.errors import UsageError


def compress(
    context: typer.Context,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FILE|SESSION|last]", help="By default, a bundled sample."),
    ] = None,
    probes: Annotated[
        Path | None, typer.Option(help="Questions on the chat. By default they are generated.")
    ] = None,
    thresholds: Annotated[
        str, typer.Option(metavar="LIST", help="Shares of the window at which to compress.")
    ] = "0.5,0.8",
    strategies: Annotated[
        str | None, typer.Option(metavar="LIST", help="summary, extractive, mask, truncate, off.")
    ] = None,
    window: Annotated[
        int | None, typer.Option(min=1024, help="In tokens. By default 8192; 4096 for a sample.")
    ] = None,
    lang: Annotated[str, typer.Option(metavar="en|ja", help="The sample's language.")] = "en",
    prices: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Estimate costs at this model's prices.")
    ] = None,
    answer: Annotated[bool, typer.Option("--answer", help="Have the model answer probes.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report to this file.")] = None,
    seed: int = 0,
    yes: Yes = False,
    model: ModelName = None,
    preset: PresetName = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Replay a chat with several compression settings, and compare what each keeps and costs."""
    import asyncio

    from hermesish.cli.commands.lab.models import confirm_cost, loaded
    from hermesish.config import load_settings
    from hermesish.files import replace_file
    from hermesish.lab.compression import inputs, text_report
    from hermesish.lab.compression.html_report import html_report
    from hermesish.lab.compression.replay import Experiment, Result, replay
    from hermesish.lab.options import pricing_model, without_paid_embeddings
    from hermesish.llm.connect import connect

    settings = load_settings(setting_flags(model, preset))
    if answer and not settings.model_chosen:
        raise UsageError("--answer needs a model. Choose one with -m or in config.toml.")
    recording = inputs.load_recording(source, lang, lambda: open_workspace(context, workspace))
    strategy_names = inputs.parse_strategies(strategies, settings, recording)
    runs = list(product(strategy_names, inputs.parse_thresholds(thresholds)))
    experiment = Experiment(
        recording,
        inputs.load_probes(probes or recording.probe_file, recording, seed),
        without_paid_embeddings(settings),
        window or (inputs.DEFAULT_WINDOW if source else inputs.SAMPLE_WINDOW),
        pricing_model(prices, settings),
        seed,
        connect(settings.summary_model or settings.model) if "summary" in strategy_names else None,
        connect(settings.model) if answer else None,
    )
    planned = inputs.planned_calls(experiment, runs)
    confirm_cost(planned, yes=yes, alternative="--strategies extractive,truncate")
    results: list[Result] = []
    turns_done = count(1)

    async def run_all() -> None:
        def on_turn() -> None:
            if sys.stderr.isatty():
                progress.show("Replaying", next(turns_done) / len(runs) / len(recording.turns))

        async with loaded(experiment.summary_model, experiment.answer_model) as progress:
            for strategy, threshold in runs:
                results.append(await replay(experiment, threshold, strategy, on_turn))
                progress.clear()
                if as_json:
                    print_json(asdict(results[-1]))

    asyncio.run(run_all())
    if not as_json:
        width = report_width()
        print_text(f"{text_report.heading(experiment)}\n")
        for group in text_report.by_strategy(results):
            print(text_report.text_chart(group, width, colour=uses_colour()), end="\n\n")
        print_text(f"{text_report.text_table(results, width)}\n")
        for note in text_report.notes(experiment, results):
            print_text(textwrap.fill(note, width, break_on_hyphens=False))
    if html:
        target = html / "compression.html" if html.is_dir() else html
        replace_file(target, html_report(experiment, results).encode(errors="replace"))
        warn(f"Wrote {target}")
