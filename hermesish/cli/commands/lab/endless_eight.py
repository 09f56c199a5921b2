"""`hermesish lab endless-eight`."""

import sys
from typing import Annotated

import typer

from hermesish.cli.options import AsJson, ModelName, Yes, setting_flags
from hermesish.cli.output import print_json, print_text, report_width, uses_colour, warn
from hermesish.schema.results import to_json_dict

_TOKENS_PER_LOOP = 16_000, 2000  # Sent and written.


def endless_eight(
    loops: Annotated[int, typer.Option(min=1, max=1000, help="Times to repeat the summer.")] = 50,
    outings: Annotated[int, typer.Option(min=1, max=10, help="Outings in each summer.")] = 10,
    conditions: Annotated[
        str, typer.Option(metavar="LIST", help="no-memory, top-five, no-count, default.")
    ] = "no-memory,top-five,default",
    lang: Annotated[str, typer.Option(metavar="en|ja", help="The chat's language.")] = "en",
    varied: Annotated[
        bool, typer.Option("--varied", help="Tell each outing in other words from loop to loop.")
    ] = False,
    answer: Annotated[
        bool, typer.Option("--answer", help="Have a real model reply. -m implies this.")
    ] = False,
    model: ModelName = None,
    seed: int = 0,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Repeat one chat about a summer, and see which memory settings reveal the repetition."""
    from hermesish.cli.commands.lab.models import confirm_cost, loaded
    from hermesish.config import load_settings
    from hermesish.lab import endless_eight as lab
    from hermesish.lab.charts import line_chart
    from hermesish.lab.costs import estimate, pricing_model
    from hermesish.lab.options import parse_choices, without_paid_embeddings
    from hermesish.llm.connect import connect

    flags = setting_flags(model)
    settings, summer = load_settings(flags), lab.read_summer(lang, outings, varied=varied)
    names = parse_choices("--conditions", conditions, lab.CONDITIONS)
    chat_model = summary_model = None
    if answer or model:
        sent, written = (tokens * loops * len(names) for tokens in _TOKENS_PER_LOOP)
        replies = estimate("Replies", settings.model, sent, written)
        extractor = settings.summary_model or settings.model
        memories = estimate("Memories", extractor, sent // 10, written // 3)
        confirm_cost([replies, memories], yes=yes, alternative="leave out --answer")
        chat_model = connect(settings.model)
        summary_model = connect(settings.summary_model) if settings.summary_model else None
    prices = pricing_model(None, settings)
    experiment = lab.Experiment(summer, loops, prices, seed, chat_model, summary_model)
    runs: dict[str, list[lab.LoopResult]] = {name: [] for name in names}

    def on_loop(result: lab.LoopResult) -> None:
        runs[result.condition].append(result)
        if as_json:
            print_json(to_json_dict(result))
        elif sys.stderr.isatty():
            progress.show("Looping", sum(map(len, runs.values())) / loops / len(names))

    with loaded(chat_model, summary_model) as (runner, progress):
        for name in names:
            run_settings = without_paid_embeddings(load_settings(flags | lab.CONDITIONS[name]))
            runner.run(lab.run(experiment, name, run_settings, on_loop))
    if as_json:
        return
    counts = {name: [result.count_shown for result in run] for name, run in runs.items()}
    title = "Repeat count shown to the model, by loop"
    print(line_chart(title, counts, max(4, loops), report_width(), uses_colour()))
    print_text(f"\n{lab.results_table(experiment, runs)}\n")
    print_text(f"The summer is model-written. Unpriced calls are costed at the prices of {prices}.")
    if chat_model:
        print_text("Conclusions are judged by keywords; --json has the answers.")
    else:
        warn("Replies were scripted, so nothing was concluded. --answer uses your model.")
