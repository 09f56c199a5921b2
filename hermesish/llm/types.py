"""The interface of a model, and the types of its requests and replies."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import Struct, field

from hermesish.schema.events import ToolCall, Usage

Json = dict[str, Any]

PICTURES = "pictures"
"""A key of a user message: its pictures, each with its `tokens` and, when it is sent, its `url`."""


class ModelInfo(Struct, frozen=True):
    name: str
    window: int
    max_output: int | None = None
    tools: bool = True
    vision: bool = False
    can_summarise: bool = True
    simple_prompt: bool = False
    """Too small to follow a system prompt: it gets the user's files as an opening turn."""
    english_only: bool = False
    single_slot: bool = False
    """A local server, on which background work would block the chat."""
    caches_prompt: bool = False
    """Worth sending the prompt ahead while idle, so that the next turn finds it cached."""
    free: bool = False
    extracts_anything: bool = False
    """It takes any remark for a memory, so it may quote only sentences that are likely to last."""


class Request(Struct, frozen=True):
    messages: list[Json]
    tools: list[Json] = field(default_factory=list)
    max_tokens: int | None = None
    is_background: bool = False
    """Background work: it is not worth caching, and thinking is turned off or down."""
    schema: Json | None = None
    """The JSON schema of the reply, for providers that can enforce one."""


class Delta(Struct, frozen=True):
    text: str = ""
    reasoning: str = ""


class Reply(Struct, frozen=True):
    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    provider_data: Json = field(default_factory=dict)
    usage: Usage | None = None
    hit_length: bool = False
    refused: bool = False
    """The provider's safety filter ended the reply."""


class Notice(Struct, frozen=True):
    text: str
    warning: bool = False


class Activity(Struct, frozen=True):
    """What is being waited for. Empty text ends it."""

    text: str
    fraction: float | None = None
    background: bool = False


Reporter = Callable[[Delta | Notice | Activity], None]
Confirm = Callable[[str], Awaitable[bool]]


class Model(Protocol):
    async def prepare(self, report: Reporter) -> ModelInfo:
        """Download, start or look up whatever the first call needs. Cheap to repeat."""

    async def complete(self, request: Request, report: Reporter) -> Reply:
        """One attempt, reporting each Delta. Raises ModelError."""

    async def close(self) -> None: ...


def only_notices(report: Reporter) -> Reporter:
    """For background work, whose progress is not shown."""
    return lambda update: report(update) if isinstance(update, Notice) else None
