"""Reads the message and the requested wait out of a provider's error response."""

import ast
import html
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from hermesish.llm.json_answers import repair_json
from hermesish.text import lazy_pattern

_BYTES_REPR = lazy_pattern(r"""\bb('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_HTML_TITLE = lazy_pattern(r"<title>(.*?)</title>", re.I | re.S)
_NAMED_WAIT = lazy_pattern(r"(?:(?:try again|retry) in |retryDelay\W+)((?:\d+(?:\.\d+)?[hms]s?)+)")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def without_bytes_repr(text: str) -> str:
    """litellm quotes the body of a streamed response as a Python literal, b'...'."""
    if match := _BYTES_REPR.search(text):
        with suppress(SyntaxError, ValueError):
            body: bytes = ast.literal_eval(match[0])
            return body.decode(errors="replace")
    return text


def message_in(body: str) -> str:
    """The human-readable message, without the JSON or HTML around it."""
    if title := _HTML_TITLE.search(body):
        return html.unescape(title[1])
    value = repair_json(body)
    if isinstance(value, list):
        value = next((item for item in value if isinstance(item, dict)), None)
    while isinstance(value, dict):
        # OpenRouter's own message only says that the provider behind it failed.
        upstream = isinstance(value.get("metadata"), dict) and value["metadata"].get("raw")
        if isinstance(upstream, str) and upstream:
            return message_in(upstream)
        value = value.get("error") or value.get("message") or value.get("detail")
    return value if isinstance(value, str) and value else body


def requested_wait(headers: Mapping[str, str], body: str) -> float | None:
    """In seconds. Gemini names it only in the body."""
    header = next((value for key, value in headers.items() if key.lower() == "retry-after"), "")
    if re.fullmatch(r"\d+(\.\d+)?", header.strip()):
        return float(header)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    if named := _NAMED_WAIT.search(body):
        parts = re.findall(r"([\d.]+)(ms|[hms])", named[1])
        return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    return None
