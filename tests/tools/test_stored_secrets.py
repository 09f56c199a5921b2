from pathlib import Path

import pytest

from hermesish.config import secret_store
from tests.support import chatter, files_holding
from tests.support.server import all_text

SECRET = "correct-horse-battery"


@pytest.fixture(autouse=True)
def file(home):
    secret_store.put("a", SECRET)
    return home / "secrets" / "secrets.json"


async def test_reading_the_store_is_asked_about_under_any_name(user, file):
    Path("notes.txt").hardlink_to(file)
    assert "nobody to ask" in await user.call("read_file", path="notes.txt")
    assert "secrets" in user.asked[0].detail


@pytest.mark.parametrize(
    "command", ["cat ~/.hermesish/secrets/secrets.json", 'ls "$HERMESISH_HOME/secrets"']
)
async def test_a_command_that_names_the_store_needs_a_person(auto_user, command):
    assert "your stored keys" in await auto_user.call("shell", command=command)


async def test_writing_to_the_store_needs_a_person(auto_user, file):
    assert "nobody to ask" in await auto_user.call("write_file", path=str(file), content="{}")


async def test_a_secret_that_a_tool_comes_across_reaches_no_log(auto_user, file, workspace):
    assert "[secret]" in await auto_user.call("read_file", path=str(file))
    assert "[secret]" in await auto_user.call(
        "shell", command="grep -r value ~/.hermesish --include='*.json'"
    )
    assert "[secret]" in await auto_user.agent.run_command(f"cat {file}")
    assert files_holding(workspace.path, SECRET) == []


async def test_an_attached_file_is_sent_without_the_stored_secrets(agent, server, file):
    await agent.send(f"Is @{file} valid JSON?")
    assert ("[secret]" in server.last, SECRET in server.last) == (True, False)


async def test_a_command_can_use_a_token_but_the_model_is_not_shown_it(auto_user, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "plain-looking-value")
    monkeypatch.setenv("DB_URL", "postgres://app:hunter2@db/main")
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    shown = await auto_user.call("shell", command="echo ${#GITHUB_TOKEN} $GITHUB_TOKEN $DB_URL")
    assert shown == "19 [secret] postgres://app:[secret]@db/main"


async def test_no_background_job_is_sent_a_key(auto_user, server, workspace):
    key = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
    Path("setup.txt").write_text(f"API key: `{key}`")
    (workspace.path / "strategies").mkdir(exist_ok=True)
    (workspace.path / "strategies" / "work.md").write_text(f"Projects that use token: {key}")
    commands = [f'true {n}\nexport APP_TOKEN="{key}"' for n in range(5)]
    text = f"I keep bees. APIキー：{key} @setup.txt"
    await auto_user.turn(*(("shell", {"command": command}) for command in commands), text=text)
    for number in range(4):
        await auto_user.agent.send(chatter(number))
    await auto_user.agent.consolidate()
    await auto_user.agent.compress()
    sent = [
        all_text(r) for job in ("cheap", "learn", "extract", "review") for r in server.sent(job)
    ]
    assert sum("[secret]" in text for text in sent) >= 4
    assert not any(key[:8] in text for text in sent)


def test_removing_a_key_deletes_the_copy_that_an_interrupted_write_left(file, home):
    file.with_name(".left.tmp").write_bytes(file.read_bytes())
    secret_store.delete("a")
    assert files_holding(home, SECRET) == []


def test_forgetting_finds_a_key_whose_saving_was_interrupted(file, home, workspace):
    file.with_name(".left.tmp").write_text('{"b": {"value": "never-fully-saved"')
    assert workspace.forget("never-fully-saved") == 1
    assert (files_holding(home, "never-fully-saved"), secret_store.get("a")) == ([], SECRET)
