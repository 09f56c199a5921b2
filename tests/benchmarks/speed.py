"""Whole processes, side by side with `llm` answering one prompt from the same loopback server."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pexpect

from tests.benchmarks.data import HERMESISH, environment, home_with_messages, read_jsonl
from tests.support.server import StrictServer

PROMPT = "When did I last go camping with the kids?"
MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds = time.perf_counter() - started
print([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024])"""


def measure_process(command, env, stdin=""):
    """Seconds and peak MB. A child inherits its parent's peak, so a small parent measures."""
    measured = [sys.executable, "-S", "-c", MEASURE, *command]
    return json.loads(subprocess.check_output(measured, env=env, input=stdin.encode()))


def time_to_first_echo(env):
    started = time.perf_counter()
    with pexpect.spawn(
        HERMESISH, env=env | {"TERM": "xterm-256color"}, dimensions=(30, 120)
    ) as tui:
        tui.delaybeforesend = None
        tui.expect("@file")
        tui.send("ж")
        tui.expect("ж".encode())
        seconds = time.perf_counter() - started
        tui.sendcontrol("q")
        tui.expect(pexpect.EOF)
    return seconds, 0


def time_to_first_reply(env, typing_seconds):
    with pexpect.spawn(
        HERMESISH, env=env | {"TERM": "xterm-256color"}, dimensions=(30, 120), timeout=90
    ) as tui:
        tui.delaybeforesend = None
        tui.expect("@file")
        for letter in PROMPT:
            tui.send(letter)
            tui.expect([pexpect.TIMEOUT], timeout=typing_seconds / len(PROMPT))
        started = time.perf_counter()
        tui.send("\r")
        tui.expect("First-reply")
        seconds = time.perf_counter() - started
        tui.sendcontrol("q")
        tui.expect(pexpect.EOF)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--llm", required=True, help="The path of llm 0.36's command")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(exist_ok=True)
    homes = [
        home_with_messages(arguments.scratch, 100_000, arguments.data, per_session)[0]
        for per_session in (50, 5000)
    ]
    prompts = (
        probe["query"]
        for file in sorted(arguments.data.glob("locomo/*.probes.jsonl"))
        for probe in read_jsonl(file)
        if probe["kind"] == "cue"
    )
    with StrictServer() as server:
        server.pages["/v1/models"] = {"data": [{"id": "chat", "max_model_len": 8192}]}
        settings = '[memory]\nextract = false\n[model]\napi_base = "%s"\n'
        for home in homes:
            (home / "config.toml").write_text(settings % server.url + 'name = "openai/chat"\n')
        lines = (f"- 2099-01-{day:02} 09:00: Water plant {day}\n" for day in range(1, 21))
        (homes[0] / "workspace" / "REMINDERS.md").write_text("".join(lines))
        (llm_home := arguments.scratch / "llm").mkdir(exist_ok=True)
        listed = [{"model_id": "chat", "model_name": "chat", "api_base": server.url}]
        (llm_home / "extra-openai-models.yaml").write_text(json.dumps(listed))
        env, env_20_sessions = (
            environment(homes[0]) | {"LLM_USER_PATH": str(llm_home)},
            environment(homes[1]),
        )
        event = {"hook_event_name": "UserPromptSubmit"}
        cases = {
            "llm": lambda: measure_process([arguments.llm, "-m", "chat", next(prompts)], env),
            "hermesish -p": lambda: measure_process([HERMESISH, "-p", next(prompts)], env),
            "-p, 20 sessions": lambda: measure_process(
                [HERMESISH, "-p", next(prompts)], env_20_sessions
            ),
            "the TUI": lambda: time_to_first_echo(env),
            "the TUI, 20 sessions": lambda: time_to_first_echo(env_20_sessions),
            "search": lambda: measure_process([HERMESISH, "search", next(prompts)], env),
            "reminders run": lambda: measure_process([HERMESISH, "reminders", "run"], env),
            "hook": lambda: measure_process(
                [HERMESISH, "hook"],
                env,
                json.dumps(event | {"session_id": time.time(), "prompt": next(prompts)}),
            ),
        }
        rounds = [
            {name: case() for name, case in cases.items()} for _ in range(arguments.rounds + 1)
        ][1:]
        seconds, memory = (
            {name: median(results[name][column] for results in rounds) for name in cases}
            for column in (0, 1)
        )
        for name in cases:
            peak = (
                f"  {memory[name]:4.0f} MB  {memory[name] / memory['llm']:.2f}x"
                if memory[name]
                else ""
            )
            print(f"{name:22}{seconds[name]:6.2f} s  {seconds[name] / seconds['llm']:.2f}x{peak}")
        (homes[0] / "config.toml").write_text(settings % server.url + 'name = "hosted_vllm/chat"\n')
        for typing in (0.5, 10):
            server.script("First-reply")
            waited = time_to_first_reply(env, typing)
            print(
                f"Through litellm, Enter to first reply after {typing} s of typing: {waited:.2f} s"
            )


if __name__ == "__main__":
    main()
