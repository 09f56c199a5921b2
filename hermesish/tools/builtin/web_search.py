"""Searching the web through the service that the user has chosen."""

import asyncio
import html
import json
import os
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from hermesish.config.schema import WebSettings
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.types import Json
from hermesish.text import lazy_pattern, one_line
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.builtin.web import TIMEOUT_SECONDS, download
from hermesish.tools.definition import ToolContext, define_tool

if TYPE_CHECKING:
    import httpx

_MAX_RESULTS = 8
_ADDRESSES = {"brave": "https://api.search.brave.com", "tavily": "https://api.tavily.com"}
_ROUTES = {"searxng": "/search", "brave": "/res/v1/web/search", "tavily": "/search"}
_HIGHLIGHT = lazy_pattern(r"</?(?:strong|b|em)>")


class SearchArguments(Struct):
    query: Annotated[str, Meta(min_length=1, max_length=400)]  # Brave's and Tavily's limit.


async def _run(arguments: SearchArguments, context: ToolContext) -> str:
    import httpx

    settings = context.workspace.settings.web
    # The query goes only to the service that the user chose.
    await context.require_approval(ApprovalRequest("web_search", arguments.query, preapproved=True))
    context.untrusted_sources.add("remote")
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            response, data = await download(_request(settings, arguments.query))
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        cause = str(error) or "it took too long"
        raise HermesishError(f"could not reach {settings.search}: {cause}.") from error
    if not response.is_success:
        advice = _advice(settings, response.status_code)
        raise HermesishError(f"{settings.search} answered HTTP {response.status_code}.{advice}")
    try:
        answer = json.loads(data)
        # Brave leaves `web` out when it finds nothing.
        results = (answer.get("web") or answer).get("results") or []
        return "\n\n".join(map(_result_text, results[:_MAX_RESULTS])) or "No results."
    except (ValueError, AttributeError, TypeError, KeyError, RecursionError) as error:
        raise HermesishError(f"that is no answer of {settings.search}. Check web.url.") from error


def _request(settings: WebSettings, query: str) -> "httpx.Request":
    import httpx

    service, key = settings.search, _key(settings)
    url = settings.url or _ADDRESSES[service]
    if service == "brave":
        url = url.removesuffix("/res/v1")
    url += "" if url.endswith("/search") else _ROUTES[service]
    headers = {"Accept": "application/json"}
    if service == "brave":
        headers["X-Subscription-Token"] = key
        parameters = {"q": query, "count": str(_MAX_RESULTS)}
        return httpx.Request("GET", url, params=parameters, headers=headers)
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    if service == "tavily":
        body = {"query": query, "max_results": _MAX_RESULTS}
        return httpx.Request("POST", url, json=body, headers=headers)
    return httpx.Request("GET", url, params={"q": query, "format": "json"}, headers=headers)


def _key(settings: WebSettings) -> str:
    if not (variable := settings.key_variable):
        return ""
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError(f"${variable} holds no key. The user must set it, and start again.")
    return key


def _advice(settings: WebSettings, status: int) -> str:
    if status == 403 and settings.search == "searxng":
        return " It may lack `json` under search.formats in its settings.yml."
    if status in (401, 403, 422) and settings.key_variable:
        return f" The key in ${settings.key_variable} may be wrong."
    return " Its rate limit or quota is used up." if status in (429, 432, 433) else ""


def _result_text(result: Json) -> str:
    texts = (result.get("title"), result.get("content") or result.get("description"))
    title, summary = (html.unescape(_HIGHLIGHT.sub("", text or "")) for text in texts)
    return f"{one_line(title, 200)}\n{result['url']}\n{one_line(summary, 400)}".strip()


TOOL = replace(
    define_tool("web_search", SearchArguments, _run),
    is_enabled=lambda settings: settings.web.search != "off",
)
