"""`hermesish lab model`."""

import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from hermesish.cli.options import AsJson, setting_flags
from hermesish.cli.output import print_json, print_text

if TYPE_CHECKING:
    from hermesish.config import ModelSettings
    from hermesish.lab.model_check.jobs import Job
    from hermesish.lab.model_check.run import Result

_SENT_A_JOB, _WRITTEN_A_JOB = 2500, 300


def check_model(
    context: typer.Context,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="NAME")] = None,
    summary_model: Annotated[
        bool, typer.Option("--summary-model", help="Try [summary_model], on its own jobs.")
    ] = False,
    lang: Annotated[str | None, typer.Option(metavar="en|ja", help="Without it, both.")] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="chat, tools, memory, summary, or names of jobs."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Make paid calls without asking.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Try a model on short jobs of an assistant, and say what it is fit for."""
    import asyncio

    from hermesish.cli.commands.lab.paid_models import agree_to
    from hermesish.config import load_settings
    from hermesish.errors import UsageError
    from hermesish.lab import cost_estimate
    from hermesish.lab.model_check.jobs import read_jobs, select
    from hermesish.schema.events import Usage

    named = model or context.find_root().params["model"]
    settings = load_settings(setting_flags(named, None))
    chosen = settings.summary_model if summary_model and not named else None
    if chosen is None and not settings.model_chosen:
        raise UsageError("There is no model to try. Choose one with -m or in config.toml.")
    chosen = chosen or settings.model
    jobs = select(read_jobs(), lang, only or ("memory,summary" if summary_model else None))
    usage = Usage(len(jobs) * _SENT_A_JOB, len(jobs) * _WRITTEN_A_JOB)
    agree_to(cost_estimate.lines([("Jobs", chosen, usage)]), yes=yes, instead="name a local model")
    results = asyncio.run(_run_all(jobs, chosen, as_json))
    _conclude(results, as_json)


async def _run_all(jobs: Sequence["Job"], chosen: "ModelSettings", as_json: bool) -> list["Result"]:
    from hermesish.cli.commands.lab.paid_models import running
    from hermesish.lab.model_check.run import run_job
    from hermesish.llm.connect import connect

    model, results = connect(chosen), list["Result"]()
    async with running(model) as progress:
        for job in jobs:
            progress.show(f"{len(results) + 1} of {len(jobs)}: {job.id}")
            results.append(result := await run_job(job, model, chosen))
            progress.clear()
            if as_json:
                print_json({"type": "job"} | asdict(result))
            else:
                outcome = "pass" if result.passed else "FAIL"
                row = f"{outcome}  {job.area:7}  {job.id:22} {result.seconds:5.1f} s"
                print_text(f"{row}  {result.problem or ''}".rstrip())
    return results


def _conclude(results: Sequence["Result"], as_json: bool) -> None:
    from hermesish.lab.model_check.advice import advice
    from hermesish.lab.model_check.jobs import LANGUAGES

    name, passed = results[0].model, sum(result.passed for result in results)
    seconds = round(sum(result.seconds for result in results))
    costs = [result.cost for result in results]
    cost = None if None in costs else round(sum(filter(None, costs)), 6)
    if as_json:
        totals = {"jobs": len(results), "passed": passed, "seconds": seconds, "cost": cost}
        print_json({"type": "total", "model": name} | totals | {"advice": advice(results)})
        return
    price = "an unknown cost" if cost is None else f"${cost:.4f}" if cost else "no cost"
    print_text(f"\n{name} passed {passed} of {len(results)} jobs in {seconds} s, at {price}.")
    width = min(shutil.get_terminal_size().columns, 110)
    for language, sentences in advice(results).items():
        print_text(f"\nIn {LANGUAGES[language]}:")
        for sentence in sentences:
            print_text(
                textwrap.fill(sentence, width, initial_indent="  ", subsequent_indent="    ")
            )
    print_text("\nThe jobs are model-written, and each ran once. --json has what the model wrote.")
