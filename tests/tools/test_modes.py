from pathlib import Path

import pytest

from hermesish.agent.updates import ModeChanged
from hermesish.cli.line_frontend import LineFrontend
from hermesish.commands.mode_commands import set_mode


@pytest.mark.parametrize("mode", ["edits", "sandbox"])
async def test_only_ordinary_files_of_the_project_are_edited_unasked(user, tmp_path, mode):
    user.open(tools={"approval": mode, "deny": ["write_file(gen/*)"]})
    Path("link").symlink_to(tmp_path)
    assert await user.call("write_file", path="src/a.py", content="1") == "Wrote src/a.py."
    assert "forbids" in await user.call("write_file", path="gen/a.py", content="1")
    assert user.asked == []
    for path in ("../b", "link/b", ".git/hooks/pre-commit", "lib/.GIT/config", ".envrc"):
        assert "needs the user's approval" in await user.call("write_file", path=path, content="1")
        assert not Path(path).exists()


async def test_in_the_home_folder_settings_are_not_edited_unasked(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user.open(tools={"approval": "edits"})
    assert await user.call("write_file", path="notes/a.md", content="1") == "Wrote notes/a.md."
    for path in (".bashrc", ".config/autostart/a.desktop", "bin/git", ".hermesish/config.toml"):
        assert "needs the user's approval" in await user.call("write_file", path=path, content="1")


async def test_edits_mode_asks_about_commands_and_a_change_holds_at_once(user):
    set_mode(user.agent, "edits")
    assert "needs the user's approval" in await user.call("shell", command="echo 1")
    set_mode(user.agent, "auto")
    assert await user.call("shell", command="echo 1") == "1"


async def test_the_mode_is_cycled_named_and_shown(agent):
    frontend = LineFrontend(agent, as_json=False, one_turn=False)
    controller, events = frontend.controller, []
    controller.subscribe(events.append)
    for _ in range(4):
        controller.cycle_mode()
    modes = [event.mode for event in events if isinstance(event, ModeChanged)]
    assert modes == ["edits", "sandbox", "auto", "ask"]
    await controller.submit("/mode Ｅｄｉｔｓ")
    assert controller.status().mode == "edits"
    await controller.submit("/mode yolo")
    assert "ask, edits, sandbox, auto" in str(frontend.outcome.error)
    assert controller.status().mode == "edits"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("pytest -q tests/a.py", "pytest *"),
        ("uv run pytest", "uv run pytest *"),
        ("python3 -m pytest -x", "python3 -m pytest *"),
        ("git status --short", "git status *"),
        ("npm run test:unit", "npm run test:unit *"),
        *((command, command) for command in ("rm a", "sudo pytest", "python a.py", "git push")),
        *((command, command) for command in ("pytest; rm a", "pytest | tail", "lsof", "uv run a")),
    ],
)
async def test_always_offers_a_prefix_only_for_a_harmless_command(user, command, rule):
    await user.call("shell", command=command)
    assert user.asked[0].rule == f"shell({rule})"


async def test_a_prefix_covers_other_arguments_in_a_later_chat(user):
    user.answers = ["always"]
    await user.call("shell", command="ls -a")
    user.open()
    for command in ("ls", "ls -l ."):
        assert "nobody to ask" not in await user.call("shell", command=command)
    for command in ("lsof", "ls; touch a"):
        assert "nobody to ask" in await user.call("shell", command=command)
