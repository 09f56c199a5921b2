"""`hermesish lab`."""

from pathlib import Path
from typing import Annotated

import typer

from hermesish.cli.commands.lab import endless_eight, model_check, retrieval
from hermesish.cli.options import (
    AsJson,
    WorkspaceName,
    command_group,
    open_workspace,
    setting_flags,
)

app = command_group("Experiments, in scratch workspaces.")
app.command()(retrieval.recall)
app.command()(retrieval.fit)
app.command()(retrieval.feelings)
app.command("model")(model_check.check_model)
app.command("endless-eight")(endless_eight.endless_eight)


@app.command()
def compress(
    context: typer.Context,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FILE|SESSION|last]", help="Without one, a bundled sample."),
    ] = None,
    probes: Annotated[
        Path | None, typer.Option(help="Questions with evidence; otherwise drawn from the text.")
    ] = None,
    thresholds: Annotated[str, typer.Option(metavar="LIST")] = "0.5,0.8",
    strategies: Annotated[
        str | None, typer.Option(metavar="LIST", help="summary, extractive, mask, truncate, off.")
    ] = None,
    window: Annotated[int | None, typer.Option(min=1024, help="8192; 4096 for a sample.")] = None,
    lang: Annotated[str, typer.Option(metavar="en|ja", help="The sample's language.")] = "en",
    prices: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Whose prices to use.")
    ] = None,
    answer: Annotated[bool, typer.Option("--answer", help="Have the model answer probes.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report to this file.")] = None,
    seed: int = 0,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Make paid calls without asking.")
    ] = False,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="NAME")] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Replay a conversation at several thresholds and strategies, and compare."""
    from hermesish.cli.commands.lab.compress import run_experiment
    from hermesish.config import load_settings
    from hermesish.errors import UsageError
    from hermesish.lab.compression import options
    from hermesish.lab.compression.replay import Experiment
    from hermesish.llm.connect import connect

    root = context.find_root().params
    settings = load_settings(setting_flags(model or root["model"], preset or root["preset"]))
    if answer and not settings.model_chosen:
        raise UsageError("--answer needs a model. Choose one with -m or in config.toml.")
    material = options.material(
        source, probes, lang, seed, lambda: open_workspace(context, workspace)
    )
    chosen = options.strategies(strategies, settings, material.recording)
    experiment = Experiment(
        material.recording,
        material.probes,
        options.without_paid_embeddings(settings),
        window or material.window,
        options.prices(prices, settings),
        seed,
        material.core_files,
        connect(settings.summary_model or settings.model) if "summary" in chosen else None,
        connect(settings.model) if answer else None,
    )
    run_experiment(
        experiment, options.thresholds(thresholds), chosen, yes=yes, as_json=as_json, html=html
    )
