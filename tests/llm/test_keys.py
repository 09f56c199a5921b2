import pytest

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError, UsageError
from hermesish.llm import keys
from hermesish.llm.discover import discover
from hermesish.llm.http_client import configured_key
from hermesish.llm.key_check import looks_like_a_key, verify_key
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS
from tests.support import run
from tests.support.server import Loopback, Say, refuse

KEY = "stored-test-key"
CLAUDE = ModelSettings(name="anthropic/claude-haiku-4-5")


def test_a_stored_key_goes_to_its_own_provider_alone(dead_address):
    keys.store_key("anthropic", KEY)
    keys.store_key("openai", KEY)
    assert configured_key(CLAUDE) == configured_key(ModelSettings(name="claude-haiku-4-5")) == KEY
    assert (
        configured_key(ModelSettings(name="openai/x", api_base="https://api.openai.com/v1")) == KEY
    )
    others = [
        ModelSettings(name="openai/x", api_base="https://api.openai.com.example.com/v1"),
        ModelSettings(name="openai/x", api_base="http://api.openai.com/v1"),
        ModelSettings(name="deepseek/deepseek-flash"),
        ModelSettings(name="openrouter/anthropic/claude-haiku-4-5"),
        ModelSettings(name="anthropic/claude-haiku-4-5", api_base=dead_address),
        ModelSettings(name="openai/gpt-6-sol", api_base=dead_address),
    ]
    assert [configured_key(model) for model in others] == [None] * len(others)
    named = ModelSettings(name="openai/x", api_base=dead_address, api_key_env="OPENAI_API_KEY")
    with pytest.raises(UsageError, match="is not set"):
        configured_key(named)


class Refusing(Loopback):
    def answer(self, http, request):
        self.saw = f"{http.path} {http.headers}"
        http.send_json({"error": {"message": "Unauthorized"}}, 401)


@pytest.mark.xdist_group("litellm")
@pytest.mark.parametrize(
    ("name", "variable"),
    [
        (profile.chat_model, variable)
        for profile in HOSTED_PROVIDERS
        for variable in keys.address_variables(profile.prefix)
    ],
)
async def test_a_provider_that_the_environment_sends_elsewhere_is_another_owner(
    name, variable, monkeypatch, loopback_only
):
    model = ModelSettings(name=name)
    keys.store_key(model.provider, KEY)
    with Refusing() as elsewhere:
        monkeypatch.setenv(variable, elsewhere.root)
        assert (configured_key(model), keys.key_owner(model).name) == (None, elsewhere.root)
        with pytest.raises(HermesishError, match="The key was refused"):
            await verify_key(model, "pasted-test-key")
    assert "pasted-test-key" in elsewhere.saw


def test_a_key_in_the_environment_wins_without_opening_the_keyring(keyring, monkeypatch):
    keys.store_key("anthropic", KEY)
    keyring.lock()
    monkeypatch.setenv("MY_KEY", "mine")
    assert configured_key(CLAUDE.model_copy(update={"api_key_env": "MY_KEY"})) == "mine"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "usual")
    assert configured_key(CLAUDE) is None


async def test_every_hosted_provider_is_listed_and_those_with_a_key_come_first(monkeypatch):
    keys.store_key("groq", KEY)
    monkeypatch.setenv("OPENROUTER_API_KEY", "for-tests")
    choices = await discover()
    providers = [choice.model.provider for choice in choices]
    assert providers[:3] == ["groq", "openrouter", "builtin"]
    assert sum(choice.needs_key for choice in choices) == len(HOSTED_PROVIDERS) - 2


@pytest.mark.parametrize("pasted", [f" {KEY}\r\n", f'export MY_API_KEY="{KEY}"', f"Bearer {KEY}"])
async def test_a_key_is_checked_with_one_tiny_request(server, pasted):
    model = ModelSettings(name="openai/chat", api_base=server.url)
    assert await verify_key(model, pasted) == KEY
    assert [headers["Authorization"] for headers in server.headers] == [f"Bearer {KEY}"]
    assert (server.requests[0]["max_tokens"], configured_key(model)) == (16, None)


async def test_each_failure_of_the_check_is_named(server, dead_address):
    async def failure(address, key=KEY):
        with pytest.raises(HermesishError) as caught:
            await verify_key(ModelSettings(name="openai/chat", api_base=address), key)
        assert key not in str(caught.value)
        return str(caught.value)

    server.script(refuse(401, f"Incorrect API key: {KEY}"), refuse(402, "Insufficient Balance"))
    assert (await failure(server.url)).startswith("The key was refused (HTTP 401")
    assert "out of credit" in await failure(server.url)
    assert "Cannot connect" in await failure(dead_address)
    assert "not a key" in await failure(server.url, "my 鍵")


def test_keys_are_told_from_the_names_of_models():
    assert all(map(looks_like_a_key, ["sk-ant-a", "gsk_" + "aB3" * 9, "aB3" * 11]))
    names = [profile.chat_model for profile in HOSTED_PROVIDERS]
    assert not any(map(looks_like_a_key, [*names, "claude-sonnet-4-5-20250929", "xai"]))


def test_later_runs_summaries_embeddings_and_the_doctor_find_the_key(server, keyring, home):
    keys.store_key(server.url, KEY)
    with (home / "config.toml").open("a") as config:
        config.write('[recall]\nembeddings = "openai/embed-small"\n')
    answer, sent = server.answer, {}

    def recording(http, request):
        if request:
            sent.setdefault(request["model"], set()).add(http.headers["Authorization"])
        answer(http, request)

    server.answer = recording
    server.script(Say("Hello."))
    assert run("-p", "Hi").stdout == "Hello.\n"
    assert f"{server.url} has one in the system keyring" in run("doctor").stdout
    assert sent == {model: {f"Bearer {KEY}"} for model in ("chat", "cheap", "embed-small")}


def test_a_removed_key_is_no_longer_sent_and_a_typed_one_is_not_repeated(server, keyring):
    keys.store_key(server.url, KEY)
    done = run(
        "--plain", stdin=f"/key\nHi\n/key {KEY}\n/key set {KEY}\n/key remove\nHi\n/key set\n"
    )
    assert [headers["Authorization"] for headers in server.headers] == [f"Bearer {KEY}", None]
    assert (keyring.passwords(), KEY in done.stdout + done.stderr) == ({}, False)
    assert f"{server.url}: in the system keyring" in done.stdout
    assert "no terminal in which to paste" in done.stderr
