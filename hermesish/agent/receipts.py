"""Works out what a compression changed in the request, and what it cost."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from hermesish.agent.session import Session
from hermesish.context.request import RequestLayout, build_request
from hermesish.llm import model_table, tokens
from hermesish.llm.types import ModelInfo, Request
from hermesish.schema.events import Compression, Usage


def measured(session: Session, event: Compression, model: ModelInfo | None) -> Compression:
    """The event with the sizes before and after it, and the rest of its receipt."""
    old, new = session.conversation, session.preview(event)
    before, after = session.layout(), build_request(new, session.blobs.get)
    count = old.calibration.to_provider_count
    total = count(after.total_tokens)
    event = replace(event, tokens_before=count(before.total_tokens), tokens_after=total)
    if event.receipt is None:
        return event
    uncached = count(after.total_tokens - _unchanged_tokens(before, after))
    kept = {message.id for message in new.in_context()}
    receipt = replace(
        event.receipt,
        kept_messages=len(kept),
        removed_messages=len(old.in_context()) - len(kept),
        masked_outputs=len(kept.intersection(event.masked).difference(old.masked_ids())),
        uncached_tokens=uncached,
        cache_cost=_lost_cache_cost(model, total, uncached),
    )
    return replace(event, receipt=receipt)


def _unchanged_tokens(before: RequestLayout, after: RequestLayout) -> int:
    """The start that both requests share, which a provider's cache still holds."""
    pairs = zip(before.request.messages, after.request.messages, strict=False)
    same = [message for message, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return tokens.count_request(Request(same, after.request.tools))


def _lost_cache_cost(model: ModelInfo | None, total: int, uncached: int) -> float | None:
    """How much more the next request costs than if all of it were cached. None if not known."""
    if model is None or model.free:
        return 0.0 if model else None
    now = model_table.cost(model.name, Usage(total, 0, total - uncached, uncached))
    cached = model_table.cost(model.name, Usage(total, 0, total))
    return None if now is None or cached is None else round(now - cached, 6)


def total_cost(usages: Sequence[Usage]) -> float | None:
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return round(sum(costs), 6) if len(costs) == len(usages) else None
