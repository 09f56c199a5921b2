from urllib.parse import parse_qs, urlsplit

import pytest

from hermesish.config import load_settings
from hermesish.errors import HermesishError
from tests.support.server import Loopback

KEY = "a-search-key-for-tests"
RESULT = {"title": "Tides &amp; moons", "url": "https://example.org/潮"}
SHOWN = "Tides & moons\nhttps://example.org/潮\nHigh water at six."


class Service(Loopback):
    """The three services' routes, as their documentation gives them."""

    status, received = 200, 0

    def answer(self, http, body):
        self.received += 1
        url, headers = urlsplit(http.path), http.headers
        query, found = parse_qs(url.query), [RESULT | {"content": "High water\nat six."}]
        self.query = body["query"] if body else query["q"][0]
        if self.status != 200:
            http.send_json({"error": KEY}, self.status)
        elif url.path == "/res/v1/web/search" and headers["X-Subscription-Token"] == KEY:
            found = [RESULT | {"description": "<strong>High</strong> water at six."}]
            http.send_json({} if self.query == "nothing" else {"web": {"results": found}})
        elif url.path == "/search" and (
            headers["Authorization"] == f"Bearer {KEY}" if body else query["format"] == ["json"]
        ):
            http.send_json({"results": [] if self.query == "nothing" else found})
        else:
            http.send_json(["something else"])


@pytest.fixture
def service(monkeypatch, loopback_only):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    monkeypatch.setenv("TAVILY_API_KEY", KEY)
    with Service() as service:
        yield service


@pytest.mark.parametrize("name", ["searxng", "brave", "tavily"])
async def test_each_service_is_searched_unasked(user, service, name):
    user.open(web={"search": name, "url": f"{service.root}/"})
    assert await user.call("web_search", query="潮 & tides") == SHOWN
    assert (service.query, user.asked) == ("潮 & tides", [])
    assert await user.call("web_search", query="nothing") == "No results."


async def test_it_is_off_until_chosen(user, server):
    assert "no tool web_search" in await user.call("web_search", query="tides")
    assert "web_search" not in str(server.sent()[0]["tools"])


@pytest.mark.parametrize(
    ("name", "status", "advice"),
    [("searxng", 403, "search.formats"), ("brave", 422, "BRAVE_API_KEY"), ("tavily", 432, "quota")],
)
async def test_a_refusal_names_its_likely_cause(user, service, name, status, advice):
    service.status = status
    result = await user.open(web={"search": name, "url": service.root}).call(
        "web_search", query="x"
    )
    assert advice in result and KEY not in result


async def test_a_wrong_address_a_missing_key_and_a_deny_rule(user, service, dead_address):
    async def search(tools=None, **web):
        user.open(web={"search": "searxng", "url": service.root} | web, tools=tools or {})
        return await user.call("web_search", query="my salary")

    assert "$MINE holds no key" in await search(api_key_env="MINE")
    assert "forbids" in await search({"deny": ["web_search(*salary*)"]})
    assert "could not reach" in await search(url=dead_address)
    assert service.received == 0
    assert "Check web.url" in await search(url=f"{service.root}/other")


async def test_commands_do_not_get_the_key(user, service, monkeypatch):
    monkeypatch.setenv("FINDER", KEY)
    web = {"search": "brave", "url": service.root, "api_key_env": "FINDER"}
    user.open(web=web, tools={"approval": "auto"})
    assert await user.call("shell", command='echo "[$FINDER]"') == "[]"


def test_searxng_needs_an_address(write_config):
    write_config('[web]\nsearch = "SearXNG"')
    with pytest.raises(HermesishError, match="needs a url"):
        load_settings()
