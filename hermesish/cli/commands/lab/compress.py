"""`hermesish lab compress`."""

import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hermesish.cli import options
from hermesish.cli.options import AsJson, ModelName, PresetName, WorkspaceName, Yes
from hermesish.cli.output import print_json, report_width, uses_colour, warn
from hermesish.errors import UsageError
from hermesish.text import printable

if TYPE_CHECKING:
    from hermesish.lab.compression.experiment import Experiment, Result

_QUIET_SECONDS = 10


def compress(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FILE|SESSION|last]", help="By default, a bundled sample."),
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Replay your last N sessions.")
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
    """Replay a chat with several compression settings, and recommend one."""
    from hermesish.cli.commands.lab.models import confirm_cost
    from hermesish.config import load_settings
    from hermesish.files import replace_file
    from hermesish.lab.compression import inputs, text_report
    from hermesish.lab.compression.experiment import Experiment
    from hermesish.lab.compression.html_report import html_report
    from hermesish.lab.compression.recommendation import recommend
    from hermesish.lab.costs import pricing_model
    from hermesish.lab.options import without_paid_embeddings
    from hermesish.llm.connect import connect

    settings = load_settings(options.setting_flags(model, preset))
    if answer and not settings.model_chosen:
        raise UsageError("--answer needs a model. Choose one with -m or in config.toml.")
    open_workspace = partial(options.open_workspace, workspace)
    recording = inputs.load_recording(source, last, lang, open_workspace)
    strategy_names = inputs.parse_strategies(strategies, settings, recording)
    runs = list(product(strategy_names, inputs.parse_thresholds(thresholds)))
    is_sample = not (source or last)
    window = window or (inputs.SAMPLE_WINDOW if is_sample else inputs.DEFAULT_WINDOW)
    experiment = Experiment(
        recording,
        inputs.load_probes(probes or recording.probe_file, recording, window, seed),
        without_paid_embeddings(settings),
        window,
        pricing_model(prices, settings),
        seed,
        connect(settings.summary_model or settings.model) if "summary" in strategy_names else None,
        connect(settings.model) if answer else None,
    )
    estimates = inputs.cost_estimates(experiment, runs)
    confirm_cost(estimates, yes=yes, alternative="--strategies extractive,truncate")
    results = _replay_all(experiment, runs)
    advice = recommend(experiment, results)
    if as_json:
        for result in results:
            print_json(result.to_json(advice.reason if result is advice.run else None))
    else:
        print(text_report.report(experiment, results, advice, report_width(), uses_colour()))
    if html:
        target = html / "compression.html" if html.is_dir() else html
        replace_file(target, html_report(experiment, results, advice).encode(errors="replace"))
        warn(f"Wrote {target}")
    # The sample says nothing about the user's own chats.
    if advice.changes and not (is_sample or as_json or yes):
        _offer_to_save(advice.changes)


def _replay_all(experiment: "Experiment", runs: Sequence[tuple[str, float]]) -> list["Result"]:
    from hermesish.cli.commands.lab.models import loaded
    from hermesish.lab.compression.replay import replay

    size, started = len(experiment.recording.rounds), time.monotonic()

    def show_progress(name: str, done: Iterator[int]) -> None:
        fraction = next(done) / size / len(runs)
        if sys.stderr.isatty():
            progress.show(f"Replaying {name}", fraction)
        elif time.monotonic() - started > _QUIET_SECONDS:
            progress.show("Replaying", fraction)

    results = []
    with loaded(experiment.summary_model, experiment.answer_model) as (runner, progress):
        for index, (strategy, threshold) in enumerate(runs):
            show = partial(show_progress, f"{strategy} at {threshold:.0%}", count(index * size + 1))
            results.append(runner.run(replay(experiment, threshold, strategy, show)))
    return results


def _offer_to_save(changes: Mapping[str, object]) -> None:
    from hermesish import paths
    from hermesish.config.load import load_settings, save_compression

    lines = " and ".join(f"{key} = {json.dumps(value)}" for key, value in changes.items())
    question = f"\nSave {lines} under [compression] in {paths.for_display(paths.config_file())}?"
    if sys.stdin.isatty() and sys.stdout.isatty() and typer.confirm(printable(question)):
        save_compression(changes)
        saved = load_settings().compression
        is_in_force = all(getattr(saved, key) == value for key, value in changes.items())
        print("Saved." if is_in_force else "Saved, but a HERMESISH_ variable overrides it.")
