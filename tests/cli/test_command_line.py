import subprocess
import sys
import threading
import zipfile

import pytest

from tests.support import HERMESISH, ROOT, SUMMARY, chatter, json_lines, run
from tests.support.server import Say, refuse


def test_one_turn_prints_the_reply_alone(server):
    server.script(Say("Let me look.", calls=[("search_sessions", {"query": "x"})]), "答え \x1b[2J")
    done = run("-p", "Summarise:", stdin="piped text\r\n".encode("utf-16"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "答え ␛[2J\n", "")
    assert server.requests[0]["messages"][-1]["content"].endswith("Summarise:\n\npiped text")


def test_continue_search_list_export_and_delete(server, home):
    (first,) = json_lines(run("-p", "宿題をやった", "--json").stdout)
    assert first["reply"] == "Noted." and 0 < first["context_tokens"] < first["context_window"]
    session = first["session"]
    assert json_lines(run("-c", "-p", "more", "--json").stdout)[0]["session"] == session
    assert "宿題をやった" in (home / "workspace" / "sessions" / f"{session}.jsonl").read_text()
    (hit,) = json_lines(run("search", "宿題", "--json").stdout)
    assert (hit["text"], hit["session"], hit["kind"]) == ("宿題をやった", session, "message")
    assert (
        run("search", "宿題", "-w", "other").stdout
        == run("-w", "other", "search", "宿題").stdout
        == ""
    )
    assert "4 messages  宿題をやった" in run("sessions", "list").stdout
    assert "user: more" in run("sessions", "show", session).stdout
    assert run("sessions", "export", session).stdout.startswith("# 宿題をやった")
    assert run("sessions", "delete", session).returncode == 2
    assert run("sessions", "delete", session, "--yes").returncode == 0
    done = run("search", "宿題")
    assert (done.returncode, done.stdout) == (0, "")


def test_line_mode_prints_one_object_per_line_and_continues_after_an_error(server):
    server.script("One.", refuse(401, "bad key"), "Two.")
    done = run("--plain", "--json", stdin="\ufeffhello\r\n\n/context\nagain\n/retry\n/quit\nnever")
    one, context, failed, two, _ = json_lines(done.stdout)
    assert (one["reply"], two["reply"], done.returncode) == ("One.", "Two.", 1)
    assert "USER.md" in context["reply"] and "API key" in failed["error"]
    assert server.requests[0]["messages"][-1]["content"].endswith("]\nhello")
    assert "never" not in server.last.rpartition("]")[2]


def test_a_dead_server_gives_one_error_line_and_the_message_is_kept(write_config, dead_address):
    write_config(f'[model]\nname = "openai/x"\napi_base = "{dead_address}"')
    done = run("-p", "precious words")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "server is running" in done.stderr and "/retry" in done.stderr
    assert "precious words" in run("search", "precious").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a terminal"),
        (["-p", " "], "empty"),
        (["-r", "nope", "-p", "x"], "no session nope"),
        (["--preset", "nope", "-p", "x"], "preset should be one of"),
        (["search"], "QUERY"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    done = run(*arguments)
    assert done.returncode == 2 and message in done.stderr


def test_shared_options_work_before_and_after_the_command():
    run("-w", "other", "memory", "add", "The gate code is 4417")
    before = run("--json", "-w", "other", "memory", "list").stdout
    assert before == run("memory", "list", "-w", "other", "--json").stdout
    assert json_lines(before)[0]["text"] == "The gate code is 4417"


def test_a_broken_config_stops_the_chat_but_not_the_search(write_config):
    write_config("[model\n")
    done = run("-p", "hello")
    assert done.returncode == 2 and "config.toml" in done.stderr and "line 1" in done.stderr
    assert run("search", "anything").returncode == 0


@pytest.fixture
def nearly_full(server, store):
    gate = threading.Event()
    server.script(Say(SUMMARY, gate=gate), model="cheap")
    return store(*(chatter(seed, 400) for seed in range(10))), gate


def test_one_turn_prints_its_reply_and_then_finishes_a_due_compression(nearly_full):
    log, gate = nearly_full
    command = [*HERMESISH, "-c", "-p", "hello"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"Noted.\n"
        assert process.poll() is None
        gate.set()
    assert process.returncode == 0 and "SCRIPTED-SUMMARY" in log.path.read_text()


def test_line_mode_exits_without_waiting_for_a_summary(nearly_full):
    log, _ = nearly_full
    assert run("-c", "--plain", stdin="hello\n").stdout == "Noted.\n"
    assert '"compression"' not in log.path.read_text()


def test_a_local_server_needs_no_litellm(server):
    command = [sys.executable, "-X", "importtime", "-m", "hermesish", "-p", "hello"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.split("\n")}
    assert done.stdout == "Noted.\n" and "h11" in imported
    assert not imported & {"litellm", "textual"}


def test_the_wheel_works_outside_the_checkout(tmp_path, server, home, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site" / "hermesish" / "tui" / "app.tcss").exists()
    (tmp_path / "site" / "hermesish" / "_workspace_template" / "USER.md").write_text(
        "From the wheel"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert run("-p", "hello").stdout == "Noted.\n"
    assert "From the wheel" in server.last
    assert (home / "workspace" / ".gitignore").exists()
