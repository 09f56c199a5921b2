import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from hermesish.llm.types import Notice
from hermesish.tools.mcp.client import unique_names
from tests.support import files_holding, run, until
from tests.support.server import Say

MCP_SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
ALLOWED = {"allow": ["mcp_*"]}


def stdio(**env):
    return {"command": sys.executable, "args": [MCP_SERVER], "env": env}


class HttpServer:
    def __init__(self, kind, env):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._kind, self._env = kind, env
        path = "sse" if kind == "sse" else "mcp"
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/{path}"
        self.start()

    def start(self):
        number = self._listener.fileno()
        command = [sys.executable, MCP_SERVER, self._kind, str(number)]
        self._process = subprocess.Popen(command, pass_fds=[number], env=os.environ | self._env)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.stop()
        self._listener.close()


@pytest.fixture
def serve():
    servers = []
    yield lambda kind, **env: servers.append(HttpServer(kind, env)) or servers[-1]
    for server in servers:
        server.close()


@pytest.fixture
def add_config(server, home):
    def add(text):
        with (home / "config.toml").open("a") as config:
            config.write(text)

    return add


@pytest.fixture
def browser(tmp_path, monkeypatch):
    """Follows the redirects, as a user who agrees would."""
    script = tmp_path / "browser.py"
    script.write_text("import sys, urllib.request; urllib.request.urlopen(sys.argv[1])")
    monkeypatch.setenv("BROWSER", f"{sys.executable} {script} %s")


def offered(server):
    functions = (tool["function"] for tool in server.sent()[-1]["tools"])
    return {tool["name"]: tool["description"] for tool in functions if "mcp_" in tool["name"]}


def notices(updates):
    return "\n".join(update.text for update in updates if isinstance(update, Notice))


async def test_a_server_over_stdio_outlives_its_errors_and_serves_until_it_dies(
    user, server, updates
):
    user.open(mcp={"calc": stdio()})
    user.answers = ["session", "once", "once"]
    assert (await user.call("mcp_calc_add", a="two", b=3)).startswith("Error: ")
    assert "Could not connect to the database" in await user.call("mcp_calc_query")
    assert (await user.call("mcp_calc_add", a=2, b=3), notices(updates)) == ("5", "")
    assert "calc failed" in await user.call("mcp_calc_die")
    assert ("calc is not available" in notices(updates), offered(server)) == (True, {})


def test_a_dead_server_costs_a_notice(server, add_config, dead_address):
    add_config(
        f'[mcp.gone]\ncommand = "no-such-program"\n[mcp.far]\nurl = "{dead_address}"\n'
        f'[mcp.keyless]\nurl = "{dead_address}"\nheaders = {{ X-Key = "$UNSET_KEY" }}\n'
    )
    server.script(Say("Hello."))
    done = run("-p", "Hi")
    assert (done.stdout, done.stderr.count("is not available")) == ("Hello.\n", 3)
    assert "$UNSET_KEY is not set" in done.stderr


def test_a_server_that_died_is_started_again_on_request(server, add_config):
    add_config(
        f'[tools]\nallow = ["mcp_*"]\n'
        f'[mcp.calc]\ncommand = "{sys.executable}"\nargs = ["{MCP_SERVER}"]\n'
    )
    server.script(Say(calls=[("mcp_calc_die", {})]), "It died.")
    lines = run("--plain", stdin="Go\n/mcp\n/mcp reconnect calc\n").stdout.splitlines()
    assert lines[1] == "calc: Connection closed"
    assert lines[2].startswith("calc: connected, 7 tools. mcp_calc_add, ")


async def test_tools_whose_names_would_clash_are_told_apart(user, server):
    tools = {"allow": ["mcp_*"], "deny": ["mcp_calc_a_b"]}
    user.open(mcp={"calc": stdio(MCP_TOOLS="検索 削除 files.read a.b a/b")}, tools=tools)
    assert await user.call("mcp_calc_files_read") == "ran files.read"
    names = {about.split()[0]: name for name, about in offered(server).items() if about}
    assert [await user.call(names[tool]) for tool in ("検索", "削除")] == ["ran 検索", "ran 削除"]
    assert "forbids" in await user.call(names["a.b"])


@pytest.mark.parametrize(
    "clashing",
    [
        [("s", "検索"), ("s", "削除")],
        [("社内", "search"), ("外部", "search")],
        [("a", "b_c"), ("a_b", "c")],
        [("s", "x" * 70 + "1"), ("s", "x" * 70 + "2")],
    ],
)
def test_names_are_valid_and_do_not_depend_on_order_or_on_other_tools(clashing):
    def named(tools):
        return [unique_names(tools)[tool] for tool in clashing]

    first, second = named(clashing)
    assert first != second
    assert all(re.fullmatch(r"mcp_[A-Za-z0-9_-]{1,60}", name) for name in (first, second))
    assert named([("s", "作成"), *reversed(clashing)]) == [first, second]


async def test_images_and_links_are_kept(user, workspace):
    user.open(mcp={"calc": stdio()}, tools=ALLOWED)
    result = await user.call("mcp_calc_chart")
    image, report = map(Path, re.findall(r"saved as (.*)\]", result))
    assert (image.suffix, image.read_bytes()) == (".png", b"\x89PNG\r\n\x1a\n")
    assert report.read_bytes() == b"%PDF"
    assert "[Link: Sales, https://example.com/sales, By month]" in result
    user.open(mcp={"calc": stdio()}, tools=ALLOWED, incognito=True)
    assert "image/png, 8 bytes, not saved" in await user.call("mcp_calc_chart")
    assert len(files_holding(workspace.path, "PNG")) == 1


@pytest.mark.parametrize("legacy", ["", "1"], ids=["current", "legacy"])
@pytest.mark.parametrize("kind", ["stdio", "http"])
async def test_a_changed_list_of_tools_is_followed(user, serve, kind, legacy):
    env = {"MCP_LEGACY": legacy}
    settings = stdio(**env) if kind == "stdio" else {"url": serve(kind, **env).url}
    user.open(mcp={"calc": settings}, tools=ALLOWED)
    assert "there is no tool" in await user.call("mcp_calc_grown")
    assert await user.call("mcp_calc_grow") == "done"
    await until(lambda: "mcp_calc_grown" in user.agent.session.tool_set.tools)
    assert await user.call("mcp_calc_grown") == "new"


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_headers_reach_the_server_and_no_command(user, serve, kind, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    monkeypatch.setenv("TRACKER", "red")
    settings = {
        "url": serve(kind).url,
        "api_key_env": "TRACKER",
        "headers": {"X-Team": "a ${TEAM}"},
    }
    user.open(mcp={"calc": settings}, tools={"approval": "auto"})
    assert await user.call("mcp_calc_header", name="x-team") == "a blue"
    assert await user.call("mcp_calc_header", name="authorization") == "Bearer red"
    assert await user.call("shell", command='echo "[$TEAM$TRACKER]"') == "[]"


@pytest.mark.parametrize("legacy", ["", "1"], ids=["current", "legacy"])
async def test_an_http_server_that_restarts_is_used_again(user, serve, legacy, updates):
    remote = serve("http", MCP_LEGACY=legacy)
    user.open(mcp={"calc": {"url": remote.url}}, tools=ALLOWED)
    assert "calc failed" in await user.call("mcp_calc_die")
    remote.stop()
    remote.start()
    assert (await user.call("mcp_calc_add", a=2, b=3), notices(updates)) == ("5", "")


def test_a_login_serves_later_runs_until_the_logout(
    server, serve, add_config, browser, keyring, home
):
    add_config(f'[tools]\nallow = ["mcp_*"]\n[mcp.calc]\nurl = "{serve("oauth").url}"\n')
    assert "enter `/mcp login calc` in the chat" in run("-p", "Hi").stderr
    done = run("--plain", stdin="/mcp login calc\n")
    assert "calc: connected" in done.stdout, done.stderr
    assert "Log in with a browser on this machine: http://127.0.0.1:" in done.stderr
    assert (len(keyring.passwords()), files_holding(home, "issued-token")) == (1, [])

    calls = [("mcp_calc_expire", {}), ("mcp_calc_add", {"a": 20, "b": 22})]
    server.script(*(Say(calls=[call]) for call in calls), "Done.")
    assert (run("-p", "Add").stderr, server.last[-2:]) == ("", "42")

    done = run("--plain", stdin="/mcp logout calc\n")
    assert ("needs a login" in done.stderr, keyring.passwords()) == (True, {})


def test_a_refused_login_and_a_wrong_token_are_named(serve, add_config, browser, monkeypatch):
    url = serve("oauth", MCP_DENY="1").url
    monkeypatch.setenv("TRACKER", "wrong")
    add_config(f'[mcp.calc]\nurl = "{url}"\n[mcp.keyed]\nurl = "{url}"\napi_key_env = "TRACKER"\n')
    errors = run("--plain", stdin="/mcp login calc\n/mcp login keyed\n").stderr
    assert "The login failed" in errors
    assert "keyed is not available (HTTP 401: it refused the credentials" in errors
    assert "keyed takes no login" in errors
