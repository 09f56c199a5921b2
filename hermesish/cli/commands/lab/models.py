"""The real models of an experiment: confirming their cost, loading and closing them."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hermesish.cli.options import confirm
from hermesish.cli.output import warn
from hermesish.cli.progress import ProgressLine
from hermesish.llm.types import Model


def confirm_cost(estimates: Sequence[str | None], *, yes: bool, alternative: str) -> None:
    for estimate in filter(None, estimates):
        warn(estimate)
    if any(estimates) and not yes:
        hint = f"Add --yes to make these calls, or {alternative}."
        confirm("Make these calls?", without_terminal=hint)


@contextmanager
def loaded(*models: Model | None) -> Iterator[tuple[asyncio.Runner, ProgressLine]]:
    with asyncio.Runner() as runner, ProgressLine() as progress:
        try:
            for model in filter(None, models):
                runner.run(model.prepare(progress.report))
            yield runner, progress
        finally:
            for model in filter(None, models):
                runner.run(model.close())
