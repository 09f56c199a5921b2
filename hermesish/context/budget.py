"""Where compression starts, where a turn waits, and how much a compression leaves."""

from dataclasses import dataclass

from hermesish.config import CompressionSettings
from hermesish.context.conversation import Conversation
from hermesish.context.request import RequestLayout

_REPLY_SHARE, _REPLY_MAX = 0.1, 16_000
_ROOM_SHARE, _ROOM_MAX = 0.2, 4000
_SAFEGUARD_GAP = 0.1


@dataclass(frozen=True)
class ContextBudget:
    """In o200k tokens, scaled so that they stand for the provider's own count."""

    fixed: int
    trigger: int
    safeguard: int
    limit: int
    reason: str = ""
    """Why the trigger is not at the threshold."""


@dataclass(frozen=True)
class TokenAllowance:
    """What stays after a compression: half of the room that it had, so the next is far off."""

    tail: int
    summary: int
    instructions: int

    @classmethod
    def within(cls, room: int) -> "TokenAllowance":
        return cls(
            tail=min(room // 5, 40_000),
            summary=min(room * 3 // 10, 8000),
            instructions=min(max(room // 10, 120), 2000),
        )


def effective_thresholds(
    settings: CompressionSettings, conversation: Conversation
) -> tuple[float, float]:
    """The threshold and the safeguard in force."""
    threshold = conversation.threshold or settings.threshold
    if not settings.background:
        return threshold, threshold
    if threshold < settings.safeguard:
        return threshold, settings.safeguard
    return threshold, min(1.0, threshold + _SAFEGUARD_GAP)


def budget_for(
    settings: CompressionSettings, conversation: Conversation, layout: RequestLayout
) -> ContextBudget:
    window, ours = conversation.window, conversation.calibration.to_local_count
    threshold, safeguard_share = effective_thresholds(settings, conversation)
    fixed = layout.fixed_tokens
    limit = ours(window - min(window * _REPLY_SHARE, _REPLY_MAX))
    trigger, safeguard = (min(ours(window * it), limit) for it in (threshold, safeguard_share))
    room = round(min(window * _ROOM_SHARE, _ROOM_MAX) / conversation.calibration.ratio)
    reason = (
        "the rest of the window is kept for the reply" if ours(window * threshold) > limit else ""
    )
    if trigger < fixed + room:
        if safeguard < fixed + room // 2:
            safeguard = min(fixed + room, limit)
        trigger = min(fixed + room, safeguard)
        name, size = max(layout.section_tokens.items(), key=lambda item: item[1], default=("", 0))
        reason = (
            f"the fixed prompt ({fixed:,} tokens, of which {name} is {size:,}) leaves too little "
            "room below the threshold"
        )
    if conversation.compression_postponed:
        trigger, reason = safeguard, "you undid the last compression"
    return ContextBudget(fixed, trigger, safeguard, limit, reason)
