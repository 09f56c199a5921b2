import re
import tomllib
from itertools import pairwise
from operator import attrgetter

import pytest

from hermesish.config import ModelSettings, Settings, load_settings, save_models
from hermesish.config.schema import McpSettings, setting_keys
from hermesish.errors import UsageError
from tests.support import ROOT

EXAMPLE = (ROOT / "config.example.toml").read_text()
SECRET = "sk-proj-0123456789abcdefghijKLMNOP"


def test_the_example_explains_every_key():
    text = re.sub(r"^# (\w+ = )", r"\1", EXAMPLE, flags=re.M)
    shown = tomllib.loads(text)
    shown["summary_model"] = shown["model"]
    keys = [
        f"{name}.{key}" for name, table in shown.items() if isinstance(table, dict) for key in table
    ]
    assert sorted(["preset", "mcp", *keys]) == sorted(setting_keys())
    lines = text.split("\n")
    unexplained = [b for a, b in pairwise(lines) if re.match(r"\w+ = ", b) and not a]
    assert unexplained == []


def test_the_example_shows_the_defaults(write_config):
    write_config(EXAMPLE)
    assert load_settings() == Settings(model_chosen=load_settings().model_chosen)


def test_preset_then_file_then_environment_then_flags(write_config, monkeypatch):
    write_config('preset = "openclaw"')
    assert load_settings().compression.threshold == 0.8
    write_config('preset = "openclaw"\n[compression]\nthreshold = 0.6')
    assert load_settings().compression.threshold == 0.6
    monkeypatch.setenv("HERMESISH_COMPRESSION__THRESHOLD", "70%")
    assert load_settings().compression.threshold == 0.7
    settings = load_settings({"compression": {"threshold": 0.4}})
    assert (settings.compression.threshold, settings.compression.background) == (0.4, False)


def test_the_hermes_preset():
    settings = load_settings({"preset": "Hermes"})
    memory = settings.memory
    assert (settings.compression.threshold, memory.memory_limit, memory.user_limit) == (
        0.5,
        2200,
        1375,
    )


@pytest.mark.parametrize("value", ["0.5", "50", '"50%"', '"50 %"', '"５０％"', '"0,5"'])
def test_a_threshold_however_it_is_written(write_config, value):
    write_config(f"[compression]\nthreshold = {value}")
    assert load_settings().compression.threshold == 0.5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_a_config_as_windows_saves_it(home, encoding):
    home.mkdir()
    (home / "config.toml").write_bytes(
        "# わたしの設定\r\n[compression]\r\nthreshold = 60\r\n".encode(encoding)
    )
    assert load_settings().compression.threshold == 0.6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'[compression]\ntreshold = "{SECRET}"', "Did you mean compression.threshold?"),
        (f'[model]\napi_key = "{SECRET}"', "Did you mean model.api_key_env?"),
        (f'threshold = "{SECRET}"', "Did you mean compression.threshold?"),
        (f'[modle]\nname = "{SECRET}"', "Did you mean model?"),
        (f'model = "{SECRET}"', "should be a table"),
        (f'[model]\napi_key_env = "{SECRET}"', "never the key itself"),
        (f'[model]\napi_base = "{SECRET}"', "should be an address"),
        (f'[compression]\nstrategy = "{SECRET}"', "'summary', 'extractive'"),
        (f"[model]\nname = {SECRET}", "line 2"),
        ("[compression]\nthreshold = 150", "from 1% to 100%"),
        ("[compression]\nthreshold = true", "from 1% to 100%"),
        ('preset = "hermse"', "Did you mean hermes?"),
    ],
)
def test_a_mistake_is_explained_without_its_value(write_config, text, message):
    write_config(text)
    with pytest.raises(UsageError) as error:
        load_settings()
    assert message in str(error.value)
    assert "config.toml" in str(error.value)
    assert SECRET not in str(error.value)


@pytest.mark.parametrize("name", ["HERMESISH_MODEL__NAEM", "HERMESISH_MODEL_NAME"])
def test_a_misspelt_variable_gets_a_suggestion(monkeypatch, name):
    monkeypatch.setenv(name, SECRET)
    with pytest.raises(UsageError, match=r"Did you mean HERMESISH_MODEL__NAME\?$"):
        load_settings()


def test_a_summary_model_stays_on_the_chats_own_server(write_config):
    local = '[model]\nname = "openai/big"\napi_base = "http://box/v1"\ncontext_window = 9000\n'
    write_config(local + '[summary_model]\nname = "openai/small"')
    summary = load_settings().summary_model
    assert (summary.api_base, summary.context_window) == ("http://box/v1", None)
    write_config(local + '[summary_model]\nname = "anthropic/claude-haiku-4-5"')
    assert load_settings().summary_model.api_base is None


def test_another_provider_by_flag_gets_neither_the_address_nor_the_key(write_config):
    write_config('[model]\nname = "openai/big"\napi_base = "http://box/v1"\napi_key_env = "K"')
    model = load_settings({"model": {"name": "anthropic/claude-haiku-4-5"}}).model
    assert (model.api_base, model.api_key_env) == (None, None)


def test_a_summary_model_keeps_its_server_when_a_flag_changes_the_chat(write_config):
    write_config(
        '[model]\nname = "openai/big"\napi_base = "http://box/v1"\n'
        '[summary_model]\nname = "openai/small"'
    )
    assert (
        load_settings({"model": {"name": "builtin/tiny"}}).summary_model.api_base == "http://box/v1"
    )


def test_saving_a_model_keeps_the_rest_of_the_file(write_config, home):
    write_config(
        '# mine\n[model]\nname = "openai/x"\napi_base = "http://box"\n[compression]\nthreshold = 70'
    )
    save_models(ModelSettings(name="builtin/tiny"), None)
    settings = load_settings()
    assert (settings.model.name, settings.model.api_base) == ("builtin/tiny", None)
    assert settings.compression.threshold == 0.7
    assert (home / "config.toml").read_text().startswith("# mine")


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("memory.extract", "No", False),
        ("memory.extract", "0", False),
        ("model.vision", "on", True),
        ("model.timeout", ".5", 0.5),
        ("model.context_window", "32,768", 32_768),
        ("memory.daily_tokens", "1_000", 1000),
        ("tools.approval", " Edits ", "edits"),
        ("tools.deny", '["shell(rm*)", "fetch_url"]', ("shell(rm*)", "fetch_url")),
        ("tools.deny", "fetch_url", ("fetch_url",)),
    ],
)
def test_a_variable_however_it_is_written(monkeypatch, key, written, value):
    monkeypatch.setenv(f"HERMESISH_{key.upper().replace('.', '__')}", written)
    assert attrgetter(key)(load_settings()) == value


def test_a_table_from_variables(monkeypatch):
    monkeypatch.setenv("HERMESISH_MCP__FILES", '{"command": "serve"}')
    monkeypatch.setenv("HERMESISH_MCP__FILES__ARGS", '["-v"]')
    assert load_settings().mcp == {"files": McpSettings(command="serve", args=["-v"])}
    monkeypatch.setenv("HERMESISH_MCP__FILES__ARGV", "1")
    with pytest.raises(UsageError, match=r"mcp\.files\.argv is not a known key"):
        load_settings()


def test_every_mistake_of_a_layer_is_named():
    with pytest.raises(UsageError, match=r"window should be a whole.*1,024.*'dark' or 'light'"):
        load_settings({"model": {"context_window": 12}, "interface": {"theme": "blue"}})


def test_the_default_model_counts_as_chosen_once_it_is_named():
    assert not load_settings({"model": {"timeout": 5}}).model_chosen
    assert load_settings({"model": {"name": ModelSettings().name}}).model_chosen
