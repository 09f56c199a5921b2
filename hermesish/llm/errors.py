"""Every provider's failures, sorted into the few that we treat differently."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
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
_NO_TOOLS = lazy_pattern(
    r"(not|n't) support (tool|function)|(tools?|function)[\w ]* (is |are )?(not |un)supported"
    r"|tools param requires|enable-auto-tool-choice|support tool use",
    re.I,
)
_BAD_KEY = lazy_pattern(
    r"api[ _-]?key.{0,30}(invalid|not valid)|(invalid|incorrect).{0,8}api[ _-]?key", re.I
)
_NO_CREDIT = lazy_pattern(r"insufficient[_ ](quota|balance|credit)|credit balance|billing", re.I)


class ModelError(HermesishError):
    def __init__(
        self, message: str, *, retry: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after


class TooLong(ModelError):
    def __init__(self, name: str, detail: str) -> None:
        super().__init__(
            f"{name} refused the request as too long ({_quoted(detail)}). "
            "Set model.context_window to its real size, or /clear."
        )
        self.window = _number(_WINDOW, detail)
        self.counted = _number(_COUNTED, detail)


class ToolsRejected(ModelError):
    pass


def from_status(
    settings: ModelSettings, status: int, detail: str, headers: Mapping[str, str], key: str | None
) -> ModelError:
    name = settings.name
    detail = detail.replace(key, "[secret]") if key and len(key) >= 6 else detail
    said = f"HTTP {status}: {_quoted(detail)}"
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(detail)):
        if settings.api_key_env:
            mend = f"Check the key in ${settings.api_key_env}."
        elif settings.api_base:
            mend = "Put a valid key in an environment variable, and name that in api_key_env."
        else:
            mend = "Check the provider's API key in your environment."
        return ModelError(f"{name} refused the API key ({said}). {mend}")
    if status == 402 or (status in (400, 429) and _NO_CREDIT.search(detail)):
        return ModelError(
            f"The account for {name} is out of credit ({said}). Top it up, or /model."
        )
    if status == 413 or (status != 429 and _OVERFLOW.search(detail)):
        return TooLong(name, detail)
    if _NO_TOOLS.search(detail):
        return ToolsRejected(f"{name} does not take tools ({said}).")
    if status == 404:
        return ModelError(
            f"{name} was not found ({said}). Check the model's name"
            + (
                ", and that api_base ends as the server expects (often /v1)."
                if settings.api_base
                else "."
            )
        )
    if status in (408, 409, 429) or status >= 500:
        trouble = "is rate limited" if status == 429 else "had a server error"
        return ModelError(
            f"{name} {trouble} ({said}). Wait a little, then try again.",
            retry=True,
            retry_after=_retry_after(headers),
        )
    return ModelError(f"{name} rejected the request ({said}). Check the model's settings.")


def unreachable(settings: ModelSettings, cause: object) -> ModelError:
    if settings.api_base:
        where = f" at {re.sub('//[^/]*@', '//', settings.api_base)}"
        mend = "Check that the server is running and that api_base is right."
    else:
        where, mend = "", "Check the network, or that the server is running."
    reason = re.sub(r".* ssl:.*?\[(.*)\]$", r"\1", str(cause))  # aiohttp's preamble says nothing.
    return ModelError(
        f"Cannot connect to {settings.name}{where} ({_quoted(reason)}). {mend}", retry=True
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


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = next((value for key, value in headers.items() if key.lower() == "retry-after"), "")
    try:
        return max(0.0, float(value))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
        except ValueError:
            return None
