"""The one retry loop, and the accounting of a call."""

import asyncio

import msgspec
from msgspec.structs import replace

from hermesish.llm import model_table, tokens
from hermesish.llm.errors import ModelError, RateLimited
from hermesish.llm.types import Activity, Delta, Model, ModelInfo, Notice, Reply, Reporter, Request
from hermesish.schema.events import Usage

RETRY_DELAYS_SECONDS = (0.5, 2.0)
MAX_RETRY_DELAY_SECONDS = 60.0


async def complete_with_retries(model: Model, request: Request, report: Reporter) -> Reply:
    """Retry transient failures, unless the user has already seen part of the reply."""
    shown = False

    def track_output(update: Delta | Notice | Activity) -> None:
        nonlocal shown
        shown = shown or (isinstance(update, Delta) and bool(update.text))
        report(update)

    for default_delay in RETRY_DELAYS_SECONDS:
        try:
            return await model.complete(request, track_output)
        except ModelError as error:
            delay = default_delay if error.retry_after is None else error.retry_after
            if shown or not error.retry or delay > MAX_RETRY_DELAY_SECONDS:
                raise
            cause = "Rate limited" if isinstance(error, RateLimited) else "No answer"
        report(Activity(f"{cause}. Trying again in {delay:.2g} s"))
        await asyncio.sleep(delay)
    return await model.complete(request, track_output)


def usage_with_cost(info: ModelInfo, request: Request, reply: Reply) -> Usage:
    """The provider's usage, or our own count where it gave none, with the cost."""
    written = reply.text + reply.reasoning + "".join(call.arguments for call in reply.tool_calls)
    usage = reply.usage or Usage(
        tokens.count_request(request), tokens.count(written), estimated=True
    )
    if usage.cost is not None:
        return usage
    cost = 0.0 if info.free else model_table.cost(info.name, usage)
    return msgspec.structs.replace(usage, cost=cost)


def with_output_limit(request: Request, info: ModelInfo, room: int) -> Request:
    """Some providers refuse a request whose default output limit would overrun the window."""
    if info.max_output is None:
        return request
    return replace(request, max_tokens=max(64, min(info.max_output, room)))
