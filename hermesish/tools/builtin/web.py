"""Fetching a page as text."""

import asyncio
import re
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from hermesish.errors import HermesishError, UsageError
from hermesish.files import decode
from hermesish.llm.http_client import is_loopback
from hermesish.pdf import pdf_text
from hermesish.permissions.patterns import escape_wildcards
from hermesish.text import lazy_pattern
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import ToolContext, define_tool
from hermesish.version import __version__

if TYPE_CHECKING:
    import httpx

_MAX_PAGE_BYTES = 5_000_000
_MAX_REDIRECTS = 5
TIMEOUT_SECONDS = 30
_TEXT_CONTENT_TYPE = lazy_pattern(r"^$|text/|json|xml|javascript|yaml|markdown")


class FetchArguments(Struct):
    url: str


async def _run(arguments: FetchArguments, context: ToolContext) -> str:
    import httpx

    try:
        url, site = httpx.URL(arguments.url.strip()), ""
        for _ in range(_MAX_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or not url.host:
                raise UsageError("the address should start with http:// or https://.")
            # A redirect within the site is approved already, but deny rules still apply.
            before, site = site, f"{url.scheme}://{url.netloc.decode()}/"
            url = url.copy_with(raw_path=url.raw_path)
            pattern = f"{escape_wildcards(site)}*"
            request = ApprovalRequest("fetch_url", str(url), rule_pattern=pattern)
            await context.require_approval(replace(request, preapproved=site == before))
            context.untrusted_sources.add("remote")
            async with asyncio.timeout(TIMEOUT_SECONDS):
                response, data = await download(httpx.Request("GET", url))
            if response.next_request is None:
                return await asyncio.to_thread(_as_text, response, data)
            url = response.next_request.url
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        raise HermesishError(f"could not fetch it: {str(error) or 'it took too long'}.") from error
    raise HermesishError("it redirects too many times.")


async def download(request: "httpx.Request") -> "tuple[httpx.Response, bytes]":
    """Redirects are not followed."""
    import httpx

    method, url = request.method, request.url
    headers = {"user-agent": f"hermesish/{__version__}", **request.headers}
    client = httpx.AsyncClient(headers=headers, timeout=None, trust_env=not is_loopback(str(url)))
    async with client, client.stream(method, url, content=request.content or None) as response:
        data = bytearray()
        async for piece in response.aiter_bytes():
            data += piece
            if len(data) > _MAX_PAGE_BYTES:
                raise HermesishError(f"the page is over {_MAX_PAGE_BYTES // 10**6} MB.")
        return response, bytes(data)


def _as_text(response: "httpx.Response", data: bytes) -> str:
    kind = response.headers.get("content-type", "").lower()
    if not response.is_success:
        raise HermesishError(f"the server answered HTTP {response.status_code}.")
    if "pdf" in kind:
        return pdf_text(data, "it")
    if not _TEXT_CONTENT_TYPE.search(kind):
        raise HermesishError(f"it is {kind}, not text.")
    try:
        text = data.decode(response.charset_encoding or "utf-8")
    except (LookupError, UnicodeDecodeError):
        text = decode(data).text
    return _markdown(text) if "html" in kind else text


def _markdown(html: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser")
    for element in page(["script", "style", "noscript", "svg", "nav", "template"]):
        element.decompose()
    try:
        converter = MarkdownConverter(heading_style="atx", strip=["img"], escape_underscores=False)
        text = str(converter.convert_soup(page))
    except RecursionError:
        text = page.get_text("\n")
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


TOOL = define_tool("fetch_url", FetchArguments, _run)
