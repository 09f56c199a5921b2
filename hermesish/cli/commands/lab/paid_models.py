"""The real models of an experiment: consent to their cost, and their start and end."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import typer

from hermesish.cli.output import warn
from hermesish.cli.progress import ProgressLine
from hermesish.errors import UsageError
from hermesish.llm.types import Model


def agree_to(paid: Sequence[str], *, yes: bool, instead: str) -> None:
    for line in paid:
        warn(line)
    if paid and not yes:
        if not sys.stdin.isatty():
            raise UsageError(f"Add --yes to make these calls, or {instead}.")
        typer.confirm("Make these calls?", abort=True, err=True)


@asynccontextmanager
async def running(*models: Model | None) -> AsyncIterator[ProgressLine]:
    progress = ProgressLine()
    try:
        for model in filter(None, models):
            await model.prepare(progress.report)
        yield progress
    finally:
        progress.clear()
        for model in filter(None, models):
            await model.close()
