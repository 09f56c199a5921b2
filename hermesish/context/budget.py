"""The token counts at which compression starts and a turn waits, and what it leaves."""

from msgspec import Struct
from msgspec.structs import replace

from hermesish.config import CompressionSettings
from hermesish.context.conversation import Conversation
from hermesish.context.request import RequestLayout

_REPLY_SHARE, _MAX_REPLY_TOKENS = 0.1, 16_000
_CHAT_SHARE, _MAX_CHAT_RESERVE = 0.2, 4000
_SAFEGUARD_GAP = 0.1
_SMALL_DIGEST_TOKENS = 2000


class ContextBudget(Struct, frozen=True):
    """In o200k tokens, scaled so that they stand for the provider's own count."""

    fixed: int
    trigger: int
    """Compression starts in the background."""
    safeguard: int
    """A turn waits for compression."""
    limit: int
    reason: str = ""
    """Why the trigger is not at the threshold."""


class TokenAllowance(Struct, frozen=True):
    """The tokens left after a compression: about half, so that the next is not needed soon."""

    tail: int
    summary: int
    instructions: int
    ledger: int
    """What the ledger uses of this is taken from the summary."""

    @classmethod
    def within(cls, room: int) -> "TokenAllowance":
        return cls(
            tail=min(room // 5, 40_000),
            summary=min(room * 3 // 10, 8000),
            instructions=min(max(room // 10, 120), 2000),
            ledger=min(room // 5, 2000),
        )

    @classmethod
    def for_digest(cls, room: int) -> "TokenAllowance":
        """Quoting takes more room than summarising, so in a small window the tail gives some up."""
        usual = cls.within(room)
        summary = max(usual.summary, min(room * 48 // 100, _SMALL_DIGEST_TOKENS))
        return replace(usual, summary=summary, tail=min(usual.tail, room * 58 // 100 - summary))


def effective_thresholds(
    settings: CompressionSettings, conversation: Conversation
) -> tuple[float, float]:
    """The threshold and the safeguard, as shares of the window."""
    threshold = conversation.threshold or settings.threshold
    if not settings.background:
        return threshold, threshold
    is_below = threshold < settings.safeguard
    return threshold, settings.safeguard if is_below else min(1.0, threshold + _SAFEGUARD_GAP)


def budget_for(
    settings: CompressionSettings, conversation: Conversation, layout: RequestLayout
) -> ContextBudget:
    window, to_local = conversation.window, conversation.calibration.to_local_count
    threshold, safeguard_share = effective_thresholds(settings, conversation)
    fixed = layout.fixed_tokens
    limit = to_local(window - min(window * _REPLY_SHARE, _MAX_REPLY_TOKENS))
    trigger = to_local(window * threshold)
    safeguard = min(to_local(window * safeguard_share), limit)
    reason = ""
    if trigger > limit:
        trigger, reason = limit, "the rest of the window is kept for the reply"
    min_space = round(min(window * _CHAT_SHARE, _MAX_CHAT_RESERVE) / conversation.calibration.ratio)
    if trigger < fixed + min_space:
        if safeguard < fixed + min_space // 2:
            safeguard = min(fixed + min_space, limit)
        trigger = min(fixed + min_space, safeguard)
        name, size = max(layout.section_tokens.items(), key=lambda item: item[1], default=("", 0))
        reason = (
            f"the fixed prompt ({fixed:,} tokens, of which {name} is {size:,}) leaves too little "
            "room below the threshold"
        )
    if conversation.compression_postponed:
        trigger, reason = safeguard, "you undid the last compression"
    return ContextBudget(fixed, trigger, safeguard, limit, reason)
