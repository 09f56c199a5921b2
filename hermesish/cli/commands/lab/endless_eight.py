"""`hermesish lab endless-eight`."""

import shutil
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hermesish.cli.options import AsJson, setting_flags
from hermesish.cli.output import print_json, print_text, uses_colour, warn
from hermesish.schema.results import to_json_dict
from hermesish.text import format_table

if TYPE_CHECKING:
    from hermesish.lab.endless_eight import Loop, Setup

_TOKENS_A_LOOP, _WRITTEN_A_LOOP = 16_000, 2000


def endless_eight(
    context: typer.Context,
    loops: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    outings: Annotated[int, typer.Option(min=1, max=10, help="In each loop.")] = 10,
    conditions: Annotated[
        str, typer.Option(metavar="LIST", help="Of no-memory, top-five, no-count and default.")
    ] = "no-memory,top-five,default",
    lang: Annotated[str, typer.Option(metavar="en|ja")] = "en",
    answer: Annotated[
        bool, typer.Option("--answer", help="Have the configured model live through it.")
    ] = False,
    model: Annotated[
        str | None, typer.Option("--model", "-m", metavar="NAME", help="Implies --answer.")
    ] = None,
    seed: int = 0,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Make paid calls without asking.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Repeat one summer, and see which kind of memory shows the model that it is a loop."""
    import asyncio

    from hermesish.cli.commands.lab.paid_models import agree_to
    from hermesish.config import load_settings
    from hermesish.lab import cost_estimate, endless_eight
    from hermesish.lab.compression import options
    from hermesish.llm.connect import connect
    from hermesish.schema.events import Usage

    flags = setting_flags(model or context.find_root().params["model"], None)
    settings, summer = load_settings(flags), endless_eight.read_summer(lang, outings)
    chosen = endless_eight.conditions_named(conditions)
    chat = summary = None
    if answer or flags:
        runs = loops * len(chosen)
        usage = Usage(runs * _TOKENS_A_LOOP, runs * _WRITTEN_A_LOOP)
        extraction = Usage(usage.input_tokens // 10, usage.output_tokens // 3)
        planned = [("Replies", settings.model, usage)]
        planned.append(("Memories", settings.summary_model or settings.model, extraction))
        agree_to(cost_estimate.lines(planned), yes=yes, instead="leave out --answer")
        chat = connect(settings.model)
        summary = connect(settings.summary_model) if settings.summary_model else None
    prices = options.prices(None, settings)
    experiment = endless_eight.Setup(summer, loops, prices, seed, chat, summary)
    results = asyncio.run(_run(experiment, chosen, flags, as_json))
    if not as_json:
        _print(results, loops, outings, prices)


async def _run(
    experiment: "Setup", conditions: Sequence[str], flags: dict[str, Any], as_json: bool
) -> list["Loop"]:
    from hermesish.cli.commands.lab.paid_models import running
    from hermesish.config import load_settings
    from hermesish.lab import endless_eight
    from hermesish.lab.compression import options

    results = list["Loop"]()

    def emit(loop: "Loop") -> None:
        results.append(loop)
        if as_json:
            print_json(to_json_dict(loop))
        elif sys.stderr.isatty():
            progress.show("Looping", len(results) / experiment.loops / len(conditions))

    async with running(experiment.chat, experiment.summary) as progress:
        for condition in conditions:
            changes = endless_eight.CONDITIONS[condition]
            settings = options.without_paid_embeddings(load_settings(flags | changes))
            await endless_eight.run(experiment, condition, settings, emit)
    return results


def _print(results: Sequence["Loop"], loops: int, outings: int, prices: str) -> None:
    from hermesish.lab.compression.text_report import line_chart

    runs = {it.condition: [r for r in results if r.condition == it.condition] for it in results}
    width = min(shutil.get_terminal_size().columns, 110)
    counts = {name: [it.count_shown for it in run] for name, run in runs.items()}
    print(
        line_chart(
            "The count before the model, by loop", counts, max(4, loops), width, uses_colour()
        )
    )

    def row(title: str, cell: Any) -> list[str]:
        return [title, *(str(cell(run)) for run in runs.values())]

    later = max(0, loops - 2)
    shown = [
        ["What the model was shown", *runs],
        row("Hits in the last loop", lambda run: run[-1].hits),
        row("  distinct things among them", lambda run: run[-1].distinct_things),
        row(
            "Right count, from loop 3", lambda r: f"{sum(it.count_is_right for it in r)} of {later}"
        ),
        row(
            "  outing by outing",
            lambda run: f"{sum(it.outings_counted_right for it in run[2:])} of {outings * later}",
        ),
        row("Records for the events", lambda run: f"{run[-1].records} for {run[-1].events}"),
        row("Input tokens", lambda run: f"{sum(it.input_tokens for it in run):,}"),
        row("Cost", lambda run: f"${sum(it.cost for it in run):.2f}"),
    ]
    if model := results[0].model:
        shown += [
            [f"What {model} concluded", *[""] * len(runs)],
            row("Noticed it unasked", lambda r: f"{sum(bool(it.noticed) for it in r)} of {loops}"),
            row(
                "Reached the homework",
                lambda r: f"{sum(bool(it.reached_homework) for it in r)} of {loops}",
            ),
        ]
    print_text(f"\n{format_table(shown, left=1)}")
    print_text(
        f"\nThe summer is model-written. Unpriced calls are costed at the prices of {prices}."
    )
    if model:
        print_text("Conclusions are judged by keywords; --json has the answers.")
    else:
        warn("Replies were scripted, so nothing was concluded. --answer uses your model.")
