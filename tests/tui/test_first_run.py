import threading
from pathlib import Path

import pytest
from textual.events import Paste

from hermesish.config import secret_store
from hermesish.llm import keys
from hermesish.llm.builtin.catalog import CHAT_MODELS
from tests.support import files_holding
from tests.support.server import StrictServer, refuse

pytestmark = pytest.mark.xdist_group("litellm")

KEY, WRONG = "sk-right0123456789", "sk-wrong0123456789"
MODEL = "mistral-large-latest"
NO_DOWNLOAD = {"embeddings": "off"}


@pytest.fixture
def provider(monkeypatch, loopback_only):
    """Stands in for Mistral, and takes one key."""

    class Provider(StrictServer):
        accepted = KEY

        def answer(self, http, request):
            if http.headers["Authorization"] != f"Bearer {self.accepted}":
                return http.send_json({"error": {"message": "Unauthorized"}}, 401)
            return super().answer(http, request)

    with Provider() as server:
        server.windows[MODEL] = 10**7
        monkeypatch.setenv("MISTRAL_AZURE_API_BASE", server.url)
        yield server


async def paste(user, text):
    user.app.post_message(Paste(text))
    await user.pilot.pause()
    assert text not in user.screen


async def test_a_pasted_key_is_checked_kept_and_replaced(start, provider, keyring, home):
    provider.script(refuse(402, "Insufficient Balance"), "OK", "Welcome.", model=MODEL)
    async with start(wait=False, recall=NO_DOWNLOAD) as user:
        await user.see("Choose a model")
        await user.press(*"mistral", "enter")
        await user.see("Paste your key for Mistral")
        for key, outcome in ((WRONG, "The key was refused"), (KEY, "out of credit")):
            await paste(user, key)
            await user.press("enter")
            await user.see(outcome)
        assert keyring.passwords() == {}
        await user.press("enter")
        await user.idle()
        await user.see("kept in the system keyring")
        await user.say("Hello")
        await user.see("Welcome.")
        assert list(keyring.passwords().values()) == [KEY]

        provider.accepted = "sk-newer0123456789"
        provider.script("OK", "Still here.", model=MODEL)
        await user.submit("/key set")
        await user.see("Paste your key")
        await paste(user, provider.accepted)
        await user.press("enter")
        await user.idle()
        await user.say("Again")
        await user.see("Still here.")
    assert MODEL in (home / "config.toml").read_text()
    assert files_holding(home, "0123456789") == []


async def test_a_key_pasted_into_the_list_is_hidden_and_waits_for_its_provider(start, provider):
    async with start(wait=False, recall=NO_DOWNLOAD) as user:
        await user.see("Choose a model")
        await paste(user, KEY)
        await user.see("Choose its provider")
        await user.press("enter")
        assert "Choose its provider" in user.screen
        titles = [line for line in user.screen.split("\n") if "Use this key with" in line]
        steps = next(row for row, line in enumerate(titles, 1) if "Mistral" in line)
        await user.press(*["down"] * steps, "enter")
        await user.idle()
        assert f"mistral/{MODEL}" in user.screen
        assert keys.stored_owners() == [provider.url]


async def test_until_a_choice_no_model_is_named_or_started(start, provider, hub):
    async with start(wait=False) as user:
        await user.see("Choose a model")
        await user.press(*"mistral", "enter")
        await user.see("Paste your key")
        await user.press("escape")
        await user.see("Choose a model")
        await user.press("escape")
        await user.idle()
        assert "No model yet" in user.screen.split("\n")[-1]
        await user.submit("/context")
        await user.see("Choose a model")
        await user.press("escape")
    assert hub.asked == []


async def test_typing_works_while_the_keyring_is_locked(start, server, keyring, monkeypatch):
    keys.store_key(server.url, KEY)
    unlocked, read = threading.Event(), type(keyring).get_password
    monkeypatch.setattr(secret_store, "_keyring_cache", {})
    monkeypatch.setattr(
        type(keyring), "get_password", lambda *arguments: unlocked.wait(30) and read(*arguments)
    )
    async with start(wait=False) as user:
        await user.submit("Hello")
        await user.see("Queued: Hello")
        unlocked.set()
        await user.idle()
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"


async def test_the_status_bar_names_a_model_while_it_downloads(start, hub, monkeypatch):
    hub.files[CHAT_MODELS[1].path.name] = Path(__file__)
    answer = hub.answer
    monkeypatch.setattr(
        hub,
        "answer",
        lambda http, _: answer(http, _) if http.command == "HEAD" else hub.closing.wait(),
    )
    async with start(wait=False, recall=NO_DOWNLOAD) as user:
        await user.see("Choose a model")
        await user.press(*"builtin/small", "enter")
        await user.see("Downloading builtin/small")
        assert "builtin/small" in user.screen.split("\n")[-1]
        await user.press("escape")
        await user.see("No model yet")
