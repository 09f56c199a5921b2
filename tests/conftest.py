import asyncio
import gc
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

from hermesish import Agent, Workspace, plugins
from hermesish.cli.line_frontend import LineFrontend
from hermesish.llm import calls, model_table
from hermesish.llm.builtin.catalog import CHAT_MODELS, EMBEDDINGS
from hermesish.llm.builtin.download import DownloadFailed, Unavailable, download
from hermesish.nlp import vocabulary
from hermesish.schema.events import Message
from tests.support import ROOT, SUMMARY, Clock
from tests.support.hub import Hub
from tests.support.plugins import TABLES, Installer
from tests.support.server import Say, StrictServer

# Set here too for fixtures that outlive a test. Child processes inherit it.
NO_KEYRING = os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or every garbage collection would go through thousands of tests and modules."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session")
def dead_address():
    """A reserved port that is not listening, so a connection is refused."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(scope="session")
def cached_tables(tmp_path_factory):
    """Built once, or each test's child processes would spend half a second on them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERMESISH_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
        for table in (vocabulary.rank_table, model_table.row_table):
            table.cache_clear()
            table().get(b"")
        return cache / "tables"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, dead_address, cached_tables):
    """No test sees the real home, a key, the keyring, a browser, a default port or the hub."""
    prefixes = ("HERMESISH_", "OLLAMA_", "XDG_", "HF_HOME", "HF_TOKEN", "HF_HUB_CACHE", "OPENAI_")
    providers = ("_API_KEY", "_AUTH_TOKEN", "_API_BASE", "_BASE_URL")
    terminal = ("VISUAL", "EDITOR", "NO_COLOR", "DISPLAY", "WAYLAND_DISPLAY")
    for name in list(os.environ):
        if name.startswith(prefixes) or name.endswith(providers) or name in terminal:
            monkeypatch.delenv(name)
    # Or each of the many child processes would compile the package again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HERMESISH_HOME", str(tmp_path / ".hermesish"))
    monkeypatch.setenv("HERMESISH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "tables").symlink_to(cached_tables)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", NO_KEYRING)
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    for name in ("OLLAMA_API_BASE", "LM_STUDIO_API_BASE", "HF_ENDPOINT"):
        monkeypatch.setenv(name, dead_address)
    monkeypatch.setattr(calls, "RETRY_DELAYS_SECONDS", (0.01, 0.01))
    return tmp_path / ".hermesish"


@pytest.fixture
def keyring(home, tmp_path, monkeypatch):
    """A keyring in a scratch file, which child processes share."""
    from tests.support.file_keyring import FileKeyring

    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.support.file_keyring.FileKeyring")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("TEST_KEYRING", str(tmp_path / "keyring.json"))
    return FileKeyring()


@pytest.fixture
def loopback_only(monkeypatch):
    """For tests that name a hosted provider: only the loopback address can be resolved."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture
def write_config(home):
    def write(text):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(text)

    return write


@pytest.fixture
def server(write_config):
    """A strict server, which config.toml names for the chat and for summaries."""
    with StrictServer() as server:
        server.defaults["cheap"] = lambda request: Say(SUMMARY)
        write_config(
            f'[model]\nname = "openai/chat"\napi_base = "{server.url}"\ncontext_window = 8192\n'
            '[summary_model]\nname = "openai/cheap"\ncontext_window = 8192\n'
        )
        yield server
    assert server.violations == []


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Installs plugins, for this process and its children, until the test ends."""
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    originals = [table.copy() for table in TABLES]
    plugins.load.cache_clear()
    yield Installer(folder)
    plugins.load.cache_clear()
    for table, original in zip(TABLES, originals, strict=True):
        table.clear()
        table.update(original)
    for module in folder.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def workspace(clock, warnings):
    with Workspace.open(clock=clock, on_warning=warnings.append) as workspace:
        yield workspace


@pytest.fixture
def store(workspace):
    """Stores a session whose messages alternate between the user and the assistant."""

    def store(*texts):
        log = workspace.logs.create()
        for index, text in enumerate(texts):
            log.append(Message(role="assistant" if index % 2 else "user", text=text))
        log.close()
        return log

    return store


@pytest.fixture
def updates():
    return []


@pytest.fixture
async def open_agent(workspace, server, updates):
    agents = []

    def open_agent(incognito=False, **settings):
        agents.append(Agent(workspace, settings, incognito=incognito, on_update=updates.append))
        return agents[-1]

    yield open_agent
    for agent in agents:
        await agent.close()


@pytest.fixture
def agent(open_agent):
    return open_agent()


@pytest.fixture
def events():
    return []


@pytest.fixture
async def controller(agent, events):
    controller = LineFrontend(agent, as_json=True, one_turn=True).controller
    controller.subscribe(events.append)
    return controller


def real_weights(entry, tmp_path_factory):
    """Downloaded once, into the checkout's .cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERMESISH_CACHE", str(ROOT / ".cache" / "tests"))
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        if not entry.path.exists():
            try:
                with ThreadPoolExecutor() as pool:
                    pool.submit(asyncio.run, download(entry, lambda _: None, None)).result()
            except (DownloadFailed, Unavailable) as error:
                pytest.skip(f"{entry.name} cannot be downloaded here: {error}")
        return entry.path


def link_into_cache(weights, tmp_path):
    (tmp_path / "cache" / "models").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache" / "models" / weights.name).symlink_to(weights)


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return real_weights(CHAT_MODELS[-1], tmp_path_factory)


@pytest.fixture(scope="session")
def embedding_weights(tmp_path_factory):
    return real_weights(EMBEDDINGS, tmp_path_factory)


@pytest.fixture
def one_core():
    """llama.cpp's threads spin-wait, and are very slow when they share a core with other tests."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if len(cores) == 2:
        os.sched_setaffinity(0, [sorted(cores)[os.environ.get("PYTEST_XDIST_WORKER") == "gw1"]])
    yield
    if len(cores) == 2:
        os.sched_setaffinity(0, cores)


@pytest.fixture
def tiny(tiny_weights, tmp_path, one_core):
    link_into_cache(tiny_weights, tmp_path)


@pytest.fixture
def embeddings(embedding_weights, tmp_path, one_core):
    link_into_cache(embedding_weights, tmp_path)


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.root)
        yield hub
