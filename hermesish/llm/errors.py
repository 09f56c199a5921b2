"""Every provider's failures, classified by how we handle them."""

import math
import re
from collections.abc import Mapping

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.error_body import message_in, requested_wait
from hermesish.text import lazy_pattern, mask_secrets, one_line

_OVERFLOW = lazy_pattern(
    r"context[ _](length|window|size)|maximum context|(prompt|input|request) is too (long|large)"
    r"|too many (input )?tokens|token count.*exceeds|exceeds.*(token limit|context)"
    r"|maximum prompt length|reduce the length",
    re.I,
)
_WINDOW = lazy_pattern(
    r"(?:n_ctx\W+|maximum (?:context|prompt) length (?:is|of) |context (?:size|length|window) "
    r"(?:of only |of |is |\()|tokens > |tokens allowed \(|limit of )(\d[\d,]{3,})"
)
_COUNTED = lazy_pattern(
    r"(?:n_prompt_tokens\W+|resulted in |too long: |token count \(|request \("
    r"|request (?:has|contains) |you requested (?:about )?)(\d[\d,]{2,})"
)
_OVER_TOKEN_LIMIT = lazy_pattern(r"tokens per min.*Limit (\d+), Requested ~?(\d+)")
_TOOL_USE = r"(tools?|functions?)([ _-](use|calls|calling))?"
# Only tools as such: a refusal of one schema, or of tools with another option, is no match.
_NO_TOOLS = lazy_pattern(
    rf"((not|n't) support {_TOOL_USE}|(?<!parallel )\b{_TOOL_USE}\W* (is |are )?(currently )?"
    r"(not supported|unsupported|not enabled))\b(?! (with|when|while) (?!this |the model)| choice)"
    r"|tools param requires|enable-auto-tool-choice|that support tool use",
    re.I,
)
_PICTURES = lazy_pattern(r"\bimages?\b|image_url|multi-?modal|\bvision\b", re.I)
_NEEDS_RESPONSES = lazy_pattern(r"use /v1/responses|only supported in v1/responses", re.I)
_BAD_REASONING = lazy_pattern(
    r"invalid `?signature`? in `?thinking|thinking`? blocks .{0,60}cannot be modified"
    r"|invalid_encrypted_content|encrypted content .{0,120}could not be"
    r"|(corrupted|invalid) thought signature",
    re.I,
)
_BAD_KEY = lazy_pattern(
    r"api[ _-]?key.{0,30}(invalid|not valid)|(invalid|incorrect).{0,8}api[ _-]?key", re.I
)
_NO_CREDIT = lazy_pattern(
    r"insufficient[_ ](quota|balance|credit)|credit balance|credits are depleted", re.I
)
_RATE_LIMIT = lazy_pattern(r"RESOURCE_EXHAUSTED|rate[_ ]limit", re.I)


class ModelError(HermesishError):
    def __init__(self, message: str, *, retry: bool = False, retry_after: float | None = None):
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after


class ContextTooLong(ModelError):
    def __init__(self, name: str, detail: str) -> None:
        super().__init__(
            f"{name} refused the request as too long ({_quoted(message_in(detail))}). "
            "Set model.context_window to its real size, or /clear."
        )
        self.window = _number(_WINDOW, detail)
        self.counted = _number(_COUNTED, detail)


class OverTokenLimit(ContextTooLong):
    """The prompt and max_tokens together are more than the plan allows in a minute."""

    def __init__(self, name: str, detail: str, limit: int, requested: int) -> None:
        super().__init__(name, detail)
        self.args = (
            f"The plan for {name} allows {limit:,} tokens a minute, and this request needs "
            f"{requested:,}. Use /clear, a larger plan or another model.",
        )
        self.limit, self.requested = limit, requested
        self.window, self.counted = limit, requested


class NotFound(ModelError):
    pass


class RateLimited(ModelError):
    pass


class ToolsRejected(ModelError):
    pass


class ReasoningRejected(ModelError):
    """Signed or encrypted reasoning from an earlier reply is no longer valid."""


class NeedsResponsesApi(ModelError):
    """The model takes this request only on OpenAI's /v1/responses."""


class BadRequest(ModelError):
    """Any other refusal of a request's form. It may succeed with fewer options."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


def is_about_pictures(error: ModelError, model_name: str) -> bool:
    """Servers refuse a picture with 400, 404 or 500. A model's name may hold such a word too."""
    text = error.detail if isinstance(error, BadRequest) else str(error)
    return _PICTURES.search(text.replace(model_name.rpartition("/")[2], "")) is not None


def from_status(
    settings: ModelSettings, status: int, detail: str, headers: Mapping[str, str], key: str | None
) -> ModelError:
    """`detail` is the response's body, or litellm's text around it."""
    name = settings.name
    detail = detail.replace(key, "[secret]") if key and len(key) >= 6 else detail
    cause = f"HTTP {status}: {_quoted(message_in(detail))}"
    wait = requested_wait(headers, detail)
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(detail)):
        if settings.api_key_env:
            advice = f"Check the key in ${settings.api_key_env}."
        elif settings.api_base:
            advice = "Store a valid key with /key set, or name its variable in api_key_env."
        else:
            advice = "Check the provider's key in your environment, or store one with /key set."
        return ModelError(f"{name} refused the API key ({cause}). {advice}")
    if over := _OVER_TOKEN_LIMIT.search(detail):
        return OverTokenLimit(name, detail, int(over[1]), int(over[2]))
    if status == 402 or (status in (400, 429) and _is_out_of_credit(detail, wait)):
        return ModelError(
            f"The account for {name} is out of credit ({cause}). Top it up, or /model."
        )
    if status == 413 or (status != 429 and _OVERFLOW.search(detail)):
        return ContextTooLong(name, detail)
    if _NEEDS_RESPONSES.search(detail):
        return NeedsResponsesApi(f"{name} needs OpenAI's Responses API ({cause}).")
    if status == 400 and _BAD_REASONING.search(detail):
        return ReasoningRejected(f"{name} refused its earlier reasoning ({cause}). Use /clear.")
    if _NO_TOOLS.search(detail):
        return ToolsRejected(f"{name} does not take tools ({cause}).")
    if status == 404:
        base_hint = ", and that api_base ends as the server expects (often /v1)"
        ending = base_hint if settings.api_base else ""
        return NotFound(f"{name} was not found ({cause}). Check the model's name{ending}.")
    if status in (408, 409, 429) or status >= 500:
        kind = RateLimited if status == 429 else ModelError
        problem = "is rate limited" if status == 429 else "had a server error"
        advice = f"Try again in {_duration(wait)}." if wait else "Wait a little, then try again."
        return kind(f"{name} {problem} ({cause}). {advice}", retry=True, retry_after=wait)
    return BadRequest(f"{name} rejected the request ({cause}). Check the model's settings.", detail)


def unreachable(settings: ModelSettings, cause: object) -> ModelError:
    if settings.api_base:
        where = f" at {re.sub('//[^/]*@', '//', settings.api_base)}"
        advice = "Check that the server is running and that api_base is right."
    else:
        where, advice = "", "Check the network, or that the server is running."
    reason = re.sub(r".* ssl:.*?\[(.*)\]$", r"\1", str(cause))  # aiohttp's preamble says nothing.
    return ModelError(
        f"Cannot connect to {settings.name}{where} ({_quoted(reason)}). {advice}", retry=True
    )


def stalled(settings: ModelSettings) -> ModelError:
    return ModelError(
        f"{settings.name} sent nothing for {settings.timeout:g} s. Try again, or raise its timeout."
    )


def cut_off(name: str) -> ModelError:
    return ModelError(f"The connection to {name} was cut mid-reply. Try again.", retry=True)


def _quoted(detail: str) -> str:
    return one_line(mask_secrets(detail), 240).rstrip(".") or "no details"


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(match[1].replace(",", "")) if match else None


def _is_out_of_credit(detail: str, wait: float | None) -> bool:
    """Gemini's and Groq's ordinary rate limits also speak of billing."""
    is_rate_limit = wait is not None or _RATE_LIMIT.search(detail)
    return bool(_NO_CREDIT.search(detail)) or ("billing" in detail.lower() and not is_rate_limit)


def _duration(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 120 else f"{math.ceil(seconds / 60)} minutes"
