import os
import subprocess
import zipfile

import pytest

from tests.support import HERMESISH, json_lines, run
from tests.support.server import Say


def problems():
    return [finding for finding in json_lines(run("doctor", "--json").stdout) if not finding["ok"]]


def test_doctor_reports_each_problem_with_its_fix(server, workspace, store):
    assert run("doctor").returncode == 0
    server.pages["/v1/models"] = {"data": [{"id": "chat", "max_model_len": 4096}, {"id": "other"}]}
    (workspace.path / "USER.md").write_bytes("猫が好き、犬も好き".encode() + b"\xff")
    (workspace.path / "SOUL.md").write_text("word " * 9000)
    log = store("Hello")
    log.path.write_text(log.path.read_text() + "{oops\n")
    found = {finding["check"]: finding["text"] for finding in reversed(problems())}
    assert "window of 4,096 tokens. Lower" in found["model"]
    assert "UTF-8" in found["USER.md"]
    assert "30% of the window" in found["SOUL.md"]
    assert "line 3" in found["logs"]


def test_doctor_continues_after_a_broken_config_and_rebuilds_the_index(write_config, workspace):
    write_config("[model")
    (workspace.path / ".cache" / "index.db").write_bytes(b"junk" * 2000)
    done = run("doctor")
    assert done.returncode == 1
    assert "not valid TOML" in done.stdout and "rebuilt" in done.stdout


def test_usage_adds_up_by_purpose_and_counts_a_fork_once(server):
    server.script(Say("Yes", cached=100))
    run("-p", "I keep bees and hens")
    run("-c", "--fork", "-p", "Hello")
    run("consolidate")
    totals = {total["purpose"]: total for total in json_lines(run("usage", "--json").stdout)}
    assert (totals["chat"]["calls"], totals["chat"]["cached_tokens"]) == (2, 100)
    assert totals["extraction"]["model"] == "openai/cheap"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".cache" not in path.parts)
    return {
        path.relative_to(folder): path.read_bytes() for path in found if path.name != "machine-id"
    }


def test_a_backup_survives_a_round_trip(server, home, tmp_path, monkeypatch):
    run("-p", "I keep bees")
    run("memory", "add", "猫の名前はタマ")
    (home / "workspace" / "SOUL.md").write_text("Mine")
    run("backup", tmp_path / "saved.zip")
    monkeypatch.setenv("HERMESISH_HOME", str(other := tmp_path / "other"))
    run("search", "anything")
    assert run("restore", tmp_path / "saved.zip").returncode == 0
    assert files(other) == files(home)
    assert "タマ" in run("search", "猫").stdout
    (other / "workspace" / "SOUL.md").write_text("Newer")
    assert "--force" in run("restore", tmp_path / "saved.zip").stderr
    run("restore", tmp_path / "saved.zip", "--force")
    assert b"Newer" in files(other / "workspace" / ".history" / "replaced").values()


@pytest.mark.parametrize("name", ["workspace/../../escaped", "/escaped"])
def test_a_backup_cannot_write_outside_the_workspace(tmp_path, home, name):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.comment = b"hermesish backup 1"
        archive.writestr(name, "text")
    assert "outside a workspace" in run("restore", tmp_path / "odd.zip").stderr
    assert not home.exists()


def test_two_clones_merge_without_conflict(server, home, tmp_path):
    def git(folder, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(
            ["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True
        )

    def commit(folder):
        git(folder, "add", "-A")
        git(folder, "commit", "-m", "Sync")

    first, second = home / "workspace", tmp_path / "second" / "workspace"
    run("-p", "A shared start")
    git(first, "init")
    commit(first)
    git(tmp_path, "clone", first, second)
    (second.parent / "config.toml").write_text((home / "config.toml").read_text())
    for folder, animal in ((first, "walrus"), (second, "narwhal")):
        env = os.environ | {"HERMESISH_HOME": str(folder.parent)}
        server.script(Say(calls=[("memory", {"action": "add", "target": "daily", "text": animal})]))
        run("-c", "-p", f"I saw a {animal}", env=env)
        run("memory", "add", f"Feed the {animal}", env=env)
        commit(folder)
    git(first, "pull", "--no-rebase", second)
    for animal in ("walrus", "narwhal"):
        kinds = {hit["kind"] for hit in json_lines(run("search", animal, "--json").stdout)}
        assert kinds == {"message", "memory", "note"}
    assert len(list((first / "journal").iterdir())) == 2


def test_the_shell_completes_commands():
    words = {
        "_HERMESISH_COMPLETE": "complete_bash",
        "COMP_WORDS": "hermesish mem",
        "COMP_CWORD": "1",
    }
    assert run(env=os.environ | words).stdout.split() == ["memory"]


def test_a_closed_pipe_prints_no_error(store):
    store(*["a walrus " * 50] * 400)
    command = [*HERMESISH, "search", "walrus", "-k", "400", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
