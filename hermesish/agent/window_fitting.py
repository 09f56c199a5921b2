"""Making sure that a request fits its window, whatever was pasted into it."""

from hermesish.agent.compressor import Compressor
from hermesish.agent.session import Session
from hermesish.context.budget import effective_thresholds
from hermesish.context.compression.strategies import STRATEGIES
from hermesish.context.request import RequestLayout, full_text
from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.llm.errors import ContextTooLong
from hermesish.schema.events import Excerpt, Overflow

_MIN_EXCERPT_TOKENS = 150
_EXCERPT_MARKER_TOKENS = 60


async def fit_to_window(session: Session, compressor: Compressor) -> RequestLayout:
    layout = session.layout()
    budget = session.budget(layout)
    _warn_if_prompt_is_large(session, layout)
    # What could never fit is shortened first, so that it does not push out all the history.
    for id, size in layout.message_tokens.items():
        if size > budget.limit - budget.fixed:
            _shorten(session, id, size, (budget.safeguard - budget.fixed) // 2)
    await compressor.before_request()
    while (excess := (layout := session.layout()).total_tokens - budget.limit) > 0:
        id, size = max(layout.message_tokens.items(), key=lambda item: item[1])
        compresses = session.settings.compression.strategy != "off"
        if compresses and await compressor.compress_now(STRATEGIES["extractive"]):
            continue
        if not (compresses and _shorten(session, id, size, max(size - excess, size // 3))):
            raise _context_full_error(session, layout)
    return layout


async def recover_from_overflow(
    session: Session, compressor: Compressor, layout: RequestLayout, error: ContextTooLong
) -> None:
    """Learn what the provider's refusal tells us, then compress for the one retry."""
    conversation = session.conversation
    counted = error.counted or conversation.calibration.to_provider_count(layout.total_tokens)
    window = min(error.window or conversation.window, conversation.window)
    if counted <= window * 0.9:  # Its numbers, if any, do not explain the refusal.
        if error.window:
            counted = round(window * 1.2)
        else:
            window = max(1024, counted)
    session.record(Overflow(request_tokens=layout.total_tokens, counted=counted, window=window))
    await compressor.compress_now(STRATEGIES[session.settings.compression.strategy])


def _warn_if_prompt_is_large(session: Session, layout: RequestLayout) -> None:
    conversation = session.conversation
    threshold, _ = effective_thresholds(session.settings.compression, conversation)
    fixed = conversation.calibration.to_provider_count(layout.fixed_tokens)
    if fixed > threshold * conversation.window:
        largest = max(layout.section_tokens, key=layout.section_tokens.__getitem__)
        session.workspace.warn(
            f"The fixed prompt alone is over the {threshold:.0%} threshold, and {largest} is its "
            "largest part. Compression will start later; /context has the sizes."
        )


def _shorten(session: Session, id: str, size: int, target: int) -> bool:
    conversation = session.conversation
    position = conversation.position(id)
    if position is None or size <= _MIN_EXCERPT_TOKENS + 2 * _EXCERPT_MARKER_TOKENS:
        return False
    text = full_text(message := conversation.messages[position])
    if message.pictures and tokens.count(text) <= _MIN_EXCERPT_TOKENS + 2 * _EXCERPT_MARKER_TOKENS:
        return False
    wanted = max(_MIN_EXCERPT_TOKENS, target - _EXCERPT_MARKER_TOKENS)
    # Either end may be the denser one.
    characters = min(len(tokens.head(text, wanted)), len(tokens.tail(text, wanted)))
    characters = min(characters, conversation.excerpts.get(id, len(text)) * 9 // 10)
    if characters < _MIN_EXCERPT_TOKENS // 2:
        return False
    session.record(Excerpt(target=id, characters=characters))
    return True


def _context_full_error(session: Session, layout: RequestLayout) -> HermesishError:
    conversation = session.conversation
    used = conversation.calibration.to_provider_count(layout.total_tokens)
    size = f"{used:,} of {conversation.window:,} tokens"
    if session.settings.compression.strategy == "off":
        return HermesishError(
            f"The context is full ({size}) and compression is off. Use /compress, /clear or /new."
        )
    parts = layout.section_tokens | {
        "what is pinned or carried": layout.instruction_tokens,
        "the summary": layout.summary_tokens + layout.ledger_tokens,
    }
    name, largest = max(parts.items(), key=lambda item: item[1])
    return HermesishError(
        f"The request ({size}) leaves no room for a reply. Its largest fixed part is {name}, at "
        f"{largest:,}. Shorten that, /clear, or choose a model with a larger window."
    )
