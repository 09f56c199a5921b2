"""`lab compress` on sessions that come with no probes."""

import json
import sys
from pathlib import Path

import pexpect

from hermesish.config import load_settings
from hermesish.schema.events import Message, ToolCall
from tests.support import chatter, json_lines, run

HOSTILE = "</pre></td><script>alert(1)</script><img src=x onerror=alert(2)>"
ONLY = ["--strategies", "extractive,truncate", "--thresholds", "0.5"]


def one_long_turn(workspace, remark=""):
    """Each of the last ten rounds goes back to a file from the first ten."""
    log = workspace.logs.create()
    log.append(Message(role="user", text=f"Tidy the tide tables. {remark}"))
    for number in range(25):
        arguments = json.dumps({"path": f"src/tides/table_{number % 15}.py"})
        call = ToolCall(f"c{number}", "read_file", arguments)
        log.append(Message(role="assistant", text=remark, tool_calls=(call,)))
        log.append(Message(role="tool", text=chatter(number, 500), tool_call_id=call.id))
    log.append(Message(role="assistant", text="Done."))
    log.close()


def test_one_turn_of_many_tool_rounds_gets_probes_losses_and_one_recommendation(workspace):
    one_long_turn(workspace)
    extractive, truncate = json_lines(run("lab", "compress", "last", *ONLY, "--json").stdout)
    assert extractive["compressions"] > 1 and extractive["retention_by_kind"]["path"] > 0.8
    assert (extractive["recommended"], truncate["recommended"]) == (True, False)
    assert any("src/tides/table_" in probe["quote"] for probe in truncate["lost"])
    assert "truncate at 50%" in extractive["reason"]


def test_the_last_sessions_each_start_with_an_empty_context(store, monkeypatch):
    monkeypatch.setenv("HERMESISH_RECALL__ENABLED", "false")
    for seed in range(3):
        store(chatter(seed, 400), "Fine.", "Go on.", "Done.")
    result, _ = json_lines(run("lab", "compress", "--last", 2, *ONLY, "--json").stdout)
    first, second, third, _ = result["context_by_turn"]
    assert third < second and abs(third - first) < 100
    assert "Nothing was compressed" in result["reason"]


def test_the_recommendation_is_saved_when_the_user_agrees(workspace, write_config):
    write_config('# Mine\n[compression]\nstrategy = "truncate"\n')
    one_long_turn(workspace)
    arguments = ["-m", "hermesish", "lab", "compress", "last", *ONLY]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=120) as terminal:
        terminal.expect('Save strategy = "extractive"')
        terminal.sendline("y")
        terminal.expect("Saved.")
    assert load_settings().compression.strategy == "extractive"


def test_the_sessions_text_stays_text_in_the_report(workspace):
    one_long_turn(workspace, HOSTILE)
    assert run("lab", "compress", "last", *ONLY, "--html", "report.html").returncode == 0
    page = Path("report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "<img" not in page
