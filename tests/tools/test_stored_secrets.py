from pathlib import Path

import pytest

from hermesish.config import secret_store
from tests.support import files_holding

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
    assert "[secret]" in await auto_user.call("shell", command="cat ~/.hermesish/*/*.json")
    assert "[secret]" in await auto_user.agent.run_command(f"cat {file}")
    assert files_holding(workspace.path, SECRET) == []
