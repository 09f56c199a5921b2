"""The fixture's config.toml has every released setting."""

import json
import tomllib

import pytest

from hermesish import Agent, HermesishError, Workspace
from tests.compatibility.harness import RELEASE, chat, flatten

CONFIG = (RELEASE / "config.toml").read_text(encoding="utf-8")
SETTINGS = flatten(tomllib.loads(CONFIG))


async def load(settings=None):
    """Settings are checked by the time an agent is made. Nothing is contacted until a turn."""
    warnings = []
    with Workspace.open(settings=settings, on_warning=warnings.append) as workspace:
        await Agent(workspace).close()
    assert warnings == []


@pytest.mark.parametrize("source", ["file", "environment", "mapping"])
async def test_every_released_setting_is_accepted(source, write_config, monkeypatch):
    if source == "file":
        write_config(CONFIG)
    if source == "environment":
        for key, value in SETTINGS.items():
            text = value if isinstance(value, str) else json.dumps(value)
            monkeypatch.setenv(f"HERMESISH_{key.upper().replace('.', '__')}", text)
    await load(tomllib.loads(CONFIG) if source == "mapping" else None)


async def test_no_released_setting_is_ignored(write_config):
    for key in SETTINGS:
        write_config(f"{key} = [[]]")  # Not a valid value for any setting.
        with pytest.raises(HermesishError, match=key):
            await load()


@pytest.mark.parametrize(
    ("key", "choices"),
    [
        ("preset", "default hermes openclaw amygdala agentcore"),
        ("compression.strategy", "summary extractive mask truncate off"),
        ("recall.embeddings", "auto builtin off"),
        ("recall.when", "turn start"),
        ("tools.approval", "ask auto"),
        ("interface.theme", "dark light"),
    ],
)
async def test_every_released_choice_is_accepted(key, choices, write_config, dead_address):
    for choice in choices.split():
        write_config(
            f'{key} = "{choice}"\nmodel.name = "openai/chat"\nmodel.api_base = "{dead_address}"'
        )
        await load()


@pytest.mark.parametrize("written", ["0.6", "60", '"60%"'])
def test_a_threshold_is_read_in_each_released_spelling(written, server, home):
    with (home / "config.toml").open("a") as config:
        config.write(f"[compression]\nthreshold = {written}\n")
    assert "60%" in chat("/threshold")[0]["reply"]
