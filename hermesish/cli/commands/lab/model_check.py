"""`hermesish lab model`."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, ModelName, Yes, setting_flags
from hermesish.cli.output import print_result, report_width
from hermesish.errors import UsageError
from hermesish.schema.results import to_json_dict

_INPUT_TOKENS_PER_JOB, _OUTPUT_TOKENS_PER_JOB = 2500, 300


def check_model(
    model: ModelName = None,
    summary_model: Annotated[
        bool, typer.Option("--summary-model", help="Test [summary_model] on its own jobs.")
    ] = False,
    lang: Annotated[str | None, typer.Option(metavar="en|ja", help="By default, both.")] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="chat, tools, memory, summary, or names of jobs."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Test a model on short chat, tool, memory and summary jobs, and say what it is fit for."""
    from hermesish.cli.commands.lab.models import confirm_cost, loaded
    from hermesish.config import load_settings
    from hermesish.lab.costs import estimate
    from hermesish.lab.model_check import report
    from hermesish.lab.model_check.jobs import select_jobs
    from hermesish.lab.model_check.run import run_job
    from hermesish.llm.connect import connect

    settings = load_settings(setting_flags(model))
    if summary_model and settings.summary_model and not model:
        tested = settings.summary_model
    elif settings.model_chosen:
        tested = settings.model
    else:
        raise UsageError("There is no model to test. Choose one with -m or in config.toml.")
    jobs = select_jobs(lang, only or ("memory,summary" if summary_model else None))
    tokens = len(jobs) * _INPUT_TOKENS_PER_JOB, len(jobs) * _OUTPUT_TOKENS_PER_JOB
    confirm_cost([estimate("Jobs", tested, *tokens)], yes=yes, alternative="name a local model")
    results = []
    with loaded(connection := connect(tested)) as (runner, progress):
        for number, job in enumerate(jobs, 1):
            progress.show(f"{number} of {len(jobs)}: {job.language}/{job.name}")
            results.append(result := runner.run(run_job(job, connection, tested)))
            progress.clear()
            print_result(as_json, {"type": "job"} | to_json_dict(result), report.job_line(result))
    print_result(as_json, *report.total(results, report_width()))
