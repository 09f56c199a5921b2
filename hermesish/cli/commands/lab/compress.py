"""`hermesish lab compress`."""

import sys
from dataclasses import asdict
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Annotated

import typer

from hermesish.cli import options
from hermesish.cli.options import AsJson, ModelName, PresetName, WorkspaceName, Yes
from hermesish.cli.output import print_json, report_width, uses_colour, warn
from hermesish.errors import UsageError


def compress(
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
    from hermesish.cli.commands.lab.models import confirm_cost, loaded
    from hermesish.config import load_settings
    from hermesish.files import replace_file
    from hermesish.lab.compression import inputs, text_report
    from hermesish.lab.compression.html_report import html_report
    from hermesish.lab.compression.replay import Experiment, replay
    from hermesish.lab.costs import pricing_model
    from hermesish.lab.options import without_paid_embeddings
    from hermesish.llm.connect import connect

    settings = load_settings(options.setting_flags(model, preset))
    if answer and not settings.model_chosen:
        raise UsageError("--answer needs a model. Choose one with -m or in config.toml.")
    open_workspace = partial(options.open_workspace, workspace)
    recording = inputs.load_recording(source, lang, open_workspace)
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
    estimates = inputs.cost_estimates(experiment, runs)
    confirm_cost(estimates, yes=yes, alternative="--strategies extractive,truncate")
    results, turns_done = [], count(1)

    def on_turn() -> None:
        if sys.stderr.isatty():
            progress.show("Replaying", next(turns_done) / len(runs) / len(recording.turns))

    with loaded(experiment.summary_model, experiment.answer_model) as (runner, progress):
        for strategy, threshold in runs:
            results.append(runner.run(replay(experiment, threshold, strategy, on_turn)))
            progress.clear()
            if as_json:
                print_json(asdict(results[-1]))
    if not as_json:
        print(text_report.report(experiment, results, report_width(), uses_colour()))
    if html:
        target = html / "compression.html" if html.is_dir() else html
        replace_file(target, html_report(experiment, results).encode(errors="replace"))
        warn(f"Wrote {target}")
