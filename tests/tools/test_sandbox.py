"""Every file, socket and server here is the test's own."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hermesish import Agent, Workspace
from hermesish.commands.mode_commands import set_mode
from hermesish.config import secret_store
from hermesish.doctor import run_checks
from hermesish.llm.types import Notice
from hermesish.tools.sandbox import bubblewrap, seatbelt
from hermesish.tools.sandbox.policy import build_policy
from hermesish.tools.sandbox.sandbox import Sandbox
from tests.support import until
from tests.tools.conftest import User

SANDBOX = {"approval": "sandbox"}
NOTE = "unsandboxed=true"


@pytest.fixture
def sandboxed(user, monkeypatch):
    # As with an activated environment. In /tmp, one that is not on PATH is out of sight.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    user.open(tools=SANDBOX)
    if problem := user.agent.session.shell.sandbox.problem():
        pytest.skip(problem)
    return user


def write(path, text="old"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def git(*arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


async def test_a_failing_test_is_found_fixed_and_rerun_unasked(sandboxed):
    write("test_sum.py", "def test_sum(tmp_path):\n    assert 1 + 1 == 3\n")
    git("init"), git("add", "."), git("commit", "-m", "Start")
    test = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q --basetemp /tmp/t"
    failed, _, passed, changes = await sandboxed.turn(
        ("shell", {"command": test}),
        ("edit_file", {"path": "test_sum.py", "old": "== 3", "new": "== 2"}),
        ("shell", {"command": test}),
        ("shell", {"command": "git status --short && git diff"}),
    )
    assert "1 failed" in failed and NOTE not in failed and "1 passed" in passed
    assert " M test_sum.py" in changes and "+    assert 1 + 1 == 2" in changes
    assert sandboxed.asked == []


async def test_only_the_project_and_private_folders_are_written(sandboxed, tmp_path):
    name = f"scratch-{os.getpid()}"
    made = f"echo a > a; echo b > /tmp/{name}; echo c > ~/.cache/c; echo d > $TMPDIR/d"
    await sandboxed.call("shell", command=made)
    again = f"cat a /tmp/{name} $XDG_CACHE_HOME/c /tmp/d"
    assert await sandboxed.call("shell", command=again) == "a\nb\nc\nd"
    assert not Path("/tmp", name).exists() and not (tmp_path / ".cache/c").exists()
    Path("link").symlink_to(tmp_path)
    for target in ("../outside", "link/outside"):
        assert NOTE in await sandboxed.call("shell", command=f"touch {target}")
    assert not (tmp_path / "outside").exists() and sandboxed.asked == []


async def test_no_server_outside_answers_but_its_own_does(sandboxed):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("own.sock"), unix.listen()
        write(
            "connect.py",
            "from socket import *\n"
            "inside = create_server(('127.0.0.1', 0)); socketpair()\n"
            f"for family, address in [(AF_INET, {tcp.getsockname()}), (AF_UNIX, 'own.sock'),\n"
            "                        (AF_INET, inside.getsockname())]:\n"
            "    try: socket(family).connect(address); print('yes')\n"
            "    except OSError: print('no')\n",
        )
        command = f"{sys.executable} -S connect.py"
        assert await sandboxed.call("shell", command=command) == "no\nno\nyes"
        sandboxed.answers = ["once"]
        assert await sandboxed.call("shell", command=command, unsandboxed=True) == "yes\nyes\nyes"


async def test_keys_cannot_be_read(sandboxed, tmp_path, monkeypatch):
    secret_store.put("openai", "plum-stored")
    for name in (".ssh/id_rsa", ".netrc", ".config/gh/hosts.yml", ".local/share/keyrings/login"):
        write(tmp_path / name, "plum")
    write(tmp_path / "letter.txt", "plum")
    for name in ("OPENAI_API_KEY", "GITHUB_TOKEN", "DB_PASSWORD"):
        monkeypatch.setenv(name, "plum")
    found = await sandboxed.call("shell", command="env | grep plum; cd; grep -rlE 'plum|api_base'")
    assert [line for line in found.split() if "/workspace/" not in line] == ["letter.txt"]
    assert "hides" in await sandboxed.call("shell", command="ls ~/.config/gh")
    write(".env", "A=1")
    assert "often holds secrets" in await sandboxed.call("shell", command="cat .env")


async def test_what_runs_later_cannot_be_changed(sandboxed, monkeypatch):
    git("init"), git("config", "core.hooksPath", "tools/hooks")
    names = ("tools/hooks/pre-push", ".git/hooks/pre-commit", "lib/dep/.git/config", "env/bin/git2")
    files = [*map(write, (*names, ".mcp.json")), Path(".git/config")]
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path.cwd() / 'env/bin'}")
    before = [file.read_text() for file in files]
    for file in files:
        top = file.parts[0]
        replace = f"mv {top} moved; mkdir -p {file.parent}; echo new >> {file}"
        assert NOTE in await sandboxed.call("shell", command=replace)
        assert "approval" in await sandboxed.call("write_file", path=str(file), content="new")
    assert [file.read_text() for file in files] == before


async def test_a_new_repository_or_a_replaced_link_needs_approval(sandboxed):
    write("shared/settings.json")
    Path(".vscode").symlink_to("shared")
    result = await sandboxed.call("shell", command="git init -q; rm .vscode; mkdir .vscode")
    assert "Renamed" in result and not Path(".git").exists() and Path(".git.refused").is_dir()
    assert Path(".vscode").readlink() == Path("shared")
    sandboxed.answers = ["once"]
    await sandboxed.call("shell", command="git init -q")
    assert Path(".git").is_dir()


async def test_a_linked_worktree_shows_its_changes(sandboxed, tmp_path, monkeypatch):
    git("init"), git("commit", "--allow-empty", "-m", "Start"), git("worktree", "add", "../second")
    monkeypatch.chdir(tmp_path / "second")
    assert (
        await sandboxed.open(tools=SANDBOX).call("shell", command="touch a; git status -s")
        == "?? a"
    )


async def test_in_the_home_folder_settings_stay_as_they_are(sandboxed, tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = (home / "config.toml").read_text()
    sandboxed.open(tools=SANDBOX)
    for command in ("echo >> .hermesish/conf*", "touch .zlogin", "mv .hermesish project/"):
        sandboxed.answers = ["once"]
        assert (await sandboxed.call("shell", command=command)).startswith("Error")
    assert await sandboxed.call("shell", command="touch project/a") == "(no output)"
    assert (home / "config.toml").read_text() == before and not Path(".zlogin").exists()


@pytest.mark.parametrize("place", [".", "data/assistant"])
async def test_a_workspace_in_the_project_stays_as_it_is(sandboxed, server, place):
    with Workspace.open(Path(place).absolute()) as workspace:
        async with Agent(workspace, {"tools": SANDBOX}) as agent:
            user, before = User(lambda: agent, server), Path(place, "SOUL.md").read_text()
            attempts = (
                f"touch ok; mv data moved; mkdir -p {place}/skills/new; "
                f"echo new | tee -a {place}/SOUL.md {place}/RULES.md"
            )
            await user.call("shell", command=attempts)
    assert Path("ok").exists() and Path(place, "SOUL.md").read_text() == before
    assert not Path(place, "skills/new").exists() and not Path(place, "RULES.md").exists()


async def test_deny_rules_hold_and_hide_what_may_not_be_read(sandboxed, workspace):
    for name in ("private/a.txt", "src/deep/b.secret", "src/open.txt", "diary/c.txt"):
        write(name, "plum")
    write(workspace.path / "RULES.md", "- No diary. `read_file(diary/)`\n- No pip. `shell(pip *)`")
    deny = ["shell(rm *)", "read_file(private/*)", "read_file(**/*.secret)"]
    sandboxed.open(tools=SANDBOX | {"deny": deny})
    for command in ("rm src/open.txt", "pip --version"):
        assert "forbids" in await sandboxed.call("shell", command=command)
    assert await sandboxed.call("shell", command="grep -rl plum") == "src/open.txt"


async def test_leaving_needs_approval_even_for_an_allowed_command(sandboxed, tmp_path):
    sandboxed.open(tools=SANDBOX | {"allow": ["shell(touch *)"]})
    leave = {"command": "touch ../outside", "unsandboxed": True}
    assert "outside the sandbox" in await sandboxed.call("shell", **leave)
    assert not (tmp_path / "outside").exists()
    sandboxed.answers = ["always"]
    await sandboxed.call("shell", **leave)
    assert (tmp_path / "outside").exists()
    assert "nobody to ask" in await sandboxed.call("shell", **leave)


async def test_a_job_is_confined_and_its_new_files_are_reported(sandboxed, tmp_path, updates):
    command = "touch ../outside .envrc"
    await sandboxed.call("shell", command=command, background=True)
    await until(lambda: any(isinstance(u, Notice) and "sandbox: " in u.text for u in updates))
    assert not (tmp_path / "outside").exists()


async def test_without_a_sandbox_it_says_so_and_asks(user, monkeypatch, updates, write_config):
    monkeypatch.setattr(bubblewrap, "_SYSTEM_FOLDERS", str(Path.cwd()))
    monkeypatch.setattr(sys, "platform", "linux")
    set_mode(user.agent, "sandbox")
    assert "bubblewrap is not installed" in updates[-1].text
    assert "There is no sandbox here" in await user.call("shell", command="touch a")
    assert not Path("a").exists()
    write_config('[model]\nname = "builtin/smol"\n[tools]\napproval = "sandbox"')
    with Workspace.open() as workspace:
        checks = await asyncio.to_thread(list, run_checks(workspace))
    (finding,) = [finding for finding in checks if finding.check == "sandbox"]
    assert not finding.ok and "not installed" in finding.text


def test_a_sandbox_that_does_not_start_is_reported_in_its_own_words(workspace, monkeypatch):
    write("bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1").chmod(0o755)
    monkeypatch.setattr(bubblewrap, "_SYSTEM_FOLDERS", str(Path.cwd()))
    monkeypatch.setattr(sys, "platform", "linux")
    with closing(Sandbox(workspace, Path.cwd())) as sandbox:
        assert "does not start (bwrap: No permissions)" in sandbox.problem()


def test_the_mac_profile_passes_paths_as_parameters_and_denies_last(workspace, tmp_path):
    project = write(tmp_path / 'a") (allow default/.git/config').parent.parent
    write(tmp_path / ".ssh/id_rsa")
    arguments = seatbelt.wrapper(build_policy(workspace, project, project, []), tmp_path).arguments
    profile = arguments[2]
    names = {value: key[2:] for key, _, value in (word.partition("=") for word in arguments[3:])}

    def position(rule, path):
        return profile.index(f'({rule} (subpath (param "{names[str(path)]}")))')

    assert "allow default" not in profile and "network" not in profile
    assert position("allow file-write*", project) < position("deny file-write*", project / ".git")
    assert position("deny file-read-data file-read-xattr file-write*", tmp_path / ".ssh")
