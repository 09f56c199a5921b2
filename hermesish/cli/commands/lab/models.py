"""The real models of an experiment: confirming their cost, loading and closing them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from hermesish.cli.options import confirm
from hermesish.cli.output import warn
from hermesish.cli.progress import ProgressLine
from hermesish.lab.cost_estimate import PlannedCalls
from hermesish.llm.types import Model


def confirm_cost(planned: Sequence[PlannedCalls], *, yes: bool, alternative: str) -> None:
    paid = [calls for calls in planned if calls.is_paid]
    for calls in paid:
        warn(calls.describe())
    if paid and not yes:
        hint = f"Add --yes to make these calls, or {alternative}."
        confirm("Make these calls?", without_terminal=hint)


@asynccontextmanager
async def loaded(*models: Model | None) -> AsyncIterator[ProgressLine]:
    async with AsyncExitStack() as stack:
        progress = stack.enter_context(ProgressLine())
        for model in filter(None, models):
            stack.push_async_callback(model.close)
            await model.prepare(progress.report)
        yield progress
