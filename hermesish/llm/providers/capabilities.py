"""Which request options a model takes: known in advance, or learned from its refusals."""

import asyncio
import json
import math
import re
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hermesish.config import ModelSettings
from hermesish.llm import tokens
from hermesish.llm.errors import BadRequest, OverTokenLimit, stalled
from hermesish.llm.model_table import table_row
from hermesish.llm.providers.profiles import lowest_effort, profile_for
from hermesish.llm.providers.stored_reasoning import in_written_order
from hermesish.llm.providers.stream import ReplyBuilder
from hermesish.llm.providers.think_tags import ThinkTags
from hermesish.llm.types import PICTURES, Json, Reply, Reporter, Request
from hermesish.prompts import prompt
from hermesish.text import lazy_pattern

JsonFormat = Literal["json_schema", "json_object", "text"]

# A reply from these is likely to start inside a thought, and so to hold only the closing tag.
_TEMPLATE_OPENS_THINK_TAG = lazy_pattern(r"thinking|qwq|\br1\b", re.I)


class Capabilities(Struct, frozen=True):
    effort: str | None = None
    background_effort: str | None = None
    json_format: JsonFormat = "json_schema"
    reasoning_content: Literal["required", "accepted", "with_calls", "refused"] = "with_calls"
    """Which assistant messages carry the field: all, those that came with it, or fewer."""
    tokens_per_minute: int | None = None
    """The prompt and max_tokens of one request must fit in it."""
    stream_options: bool = True
    store_option: bool = True
    max_tokens_field: str = "max_tokens"
    starts_in_thought: bool = False

    def effort_for(self, request: Request) -> str | None:
        return self.background_effort if request.is_background else self.effort

    def response_format(self, request: Request) -> Json | None:
        if not request.schema or self.json_format == "text":
            return None
        if self.json_format == "json_object":
            return {"type": "json_object"}
        named = {"name": "answer", "strict": True, "schema": request.schema}
        return {"type": "json_schema", "json_schema": named}


def initial_capabilities(settings: ModelSettings, *, direct: bool) -> Capabilities:
    """`direct` is for a server that is called without litellm, whose fields are its own."""
    if settings.provider == "builtin":
        return Capabilities()
    profile, row = profile_for(settings), table_row(settings.name)
    # litellm's rows for local models lack this flag, though their servers take a schema.
    row_denies_schema = profile and row and not row.get("supports_response_schema")
    no_schema = row_denies_schema or (profile and not profile.takes_json_schema)
    known = Capabilities(
        effort=settings.reasoning_effort,
        background_effort=lowest_effort(settings.name, profile),
        json_format="json_object" if no_schema else "json_schema",
        reasoning_content="accepted" if direct else "with_calls",
        starts_in_thought=not profile and bool(_TEMPLATE_OPENS_THINK_TAG.search(settings.name)),
    )
    if profile and profile.requires_reasoning_content:
        return replace(known, reasoning_content="required")
    return known


Attempt = Callable[[Request, Capabilities, ReplyBuilder], Awaitable[Reply]]


class Adapter(Struct):
    """Sends a request again in a simpler form when it is refused, and remembers what worked."""

    settings: ModelSettings
    capabilities: Capabilities

    async def complete(self, request: Request, report: Reporter, attempt: Attempt) -> Reply:
        capabilities = self.capabilities
        tried, last_requested = {capabilities}, math.inf
        request = _within_token_limit(request, capabilities.tokens_per_minute)
        while True:
            adapted = _adapted(request, capabilities)
            think_tags = ThinkTags(capabilities.starts_in_thought and not request.is_background)
            keep_reasoning = capabilities.reasoning_content in ("required", "accepted")
            builder = ReplyBuilder(self.settings.name, report, think_tags, keep_reasoning)
            try:
                reply = await self._unless_stalled(attempt(adapted, capabilities, builder), builder)
                break
            except OverTokenLimit as error:
                if error.requested >= last_requested:  # The prompt alone is what they count.
                    raise
                last_requested = error.requested
                capabilities = replace(capabilities, tokens_per_minute=error.limit)
                error.counted = max(0, error.requested - (adapted.max_tokens or 0))
                room = error.limit - error.counted
                if not _min_reply_tokens(error.limit) <= room < (adapted.max_tokens or 0):
                    raise
                request = replace(request, max_tokens=room)
            except BadRequest as error:
                capabilities = _after_refusal(capabilities, request, error.detail)
                if capabilities in tried:
                    raise
                tried.add(capabilities)
        if (missing := think_tags.opening_tag_missing) is not None:
            capabilities = replace(capabilities, starts_in_thought=missing)
        # Only a success shows that the option was the cause.
        self.capabilities = capabilities
        # A partial summary or list must not be used as a complete one.
        return replace(reply, text="") if reply.refused and request.is_background else reply

    async def _unless_stalled(self, attempt: Awaitable[Reply], builder: ReplyBuilder) -> Reply:
        """An HTTP client's own timeout starts again at every byte, even that of a keep-alive."""
        seconds, now = self.settings.timeout, asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(seconds) as deadline:

                def postpone() -> None:
                    if not deadline.expired():
                        deadline.reschedule(now() + seconds)

                builder.on_progress = postpone
                return await attempt
        except TimeoutError as error:
            if builder.finished:  # Only the stream's last line is missing.
                return builder.reply()
            raise stalled(self.settings) from error


def _after_refusal(known: Capabilities, request: Request, detail: str) -> Capabilities:
    """Unchanged when there is no option left to drop."""
    sends_format = known.response_format(request) is not None
    lowers_effort = request.is_background and known.background_effort is not None
    if "reasoning_content" in detail:
        is_missing = re.search(r"passed back|missing|required", detail, re.I)
        return replace(known, reasoning_content="required" if is_missing else "refused")
    if "stream_options" in detail:
        return replace(known, stream_options=False)
    if known.store_option and re.search(r"\bstore\b", detail):
        return replace(known, store_option=False)
    if "'max_completion_tokens' instead" in detail:
        return replace(known, max_tokens_field="max_completion_tokens")
    if lowers_effort and re.search(r"reasoning|thinking|effort", detail, re.I):
        next_effort = "low" if known.background_effort == "none" else None
        return replace(known, background_effort=next_effort)
    if sends_format:
        # A refusal that does not name the format may be about response_format as a whole.
        is_named = re.search(r"response_?format|schema|structured", detail, re.I)
        try_json_mode = is_named and known.json_format == "json_schema"
        return replace(known, json_format="json_object" if try_json_mode else "text")
    return replace(known, background_effort=None) if lowers_effort else known


def _adapted(request: Request, capabilities: Capabilities) -> Request:
    messages = [part for message in request.messages for part in in_written_order(message)]
    if capabilities.reasoning_content == "required" and request.tools:
        blank = {"reasoning_content": ""}
        messages = [blank | turn if turn["role"] == "assistant" else turn for turn in messages]
    elif capabilities.reasoning_content == "refused":
        messages = [
            {key: value for key, value in message.items() if key != "reasoning_content"}
            for message in messages
        ]
    if request.schema and capabilities.json_format != "json_schema":
        # The model learns the shape only from this, and JSON mode wants the word in the prompt.
        schema = json.dumps(request.schema, ensure_ascii=False, separators=(",", ":"))
        instruction = prompt("answer-in-json", schema=schema)
        messages[0] = messages[0] | {"content": f"{messages[0]['content']}\n\n{instruction}"}
    return replace(request, messages=list(map(_with_image_parts, messages)))


def _with_image_parts(message: Json) -> Json:
    if PICTURES not in message:
        return message
    images = [{"type": "image_url", "image_url": {"url": one["url"]}} for one in message[PICTURES]]
    parts = [*images, {"type": "text", "text": message["content"]}]
    return {"role": message["role"], "content": parts if images else message["content"]}


def _within_token_limit(request: Request, limit: int | None) -> Request:
    if not (limit and request.max_tokens):
        return request
    room = limit - tokens.count_request(request) * 11 // 10  # Their count may be above ours.
    return replace(request, max_tokens=min(request.max_tokens, max(room, _min_reply_tokens(limit))))


def _min_reply_tokens(limit: int) -> int:
    """With less room than this, the prompt is what has to shrink."""
    return limit // 10
