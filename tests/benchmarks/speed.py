"""Whole processes, side by side with `llm` answering one prompt from the same loopback server."""

import argparse
import json
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from statistics import median

import pexpect

from tests.benchmarks.data import (
    HERMESISH,
    SentenceGenerator,
    environment,
    home_with_messages,
    read_jsonl,
)
from tests.benchmarks.notes import write_notes
from tests.support.providers.anthropic import Anthropic
from tests.support.providers.base import KEY
from tests.support.providers.gemini import Gemini
from tests.support.server import StrictServer

MEMORIES, TOPIC_PAGES, NOTES = 300, 15, 500
PROMPT = "When did I last go camping with the kids?"
GAUGE = rb"% of 8"
MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds = time.perf_counter() - started
print([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024])"""


def measure_process(command, env, stdin=""):
    """Seconds and peak MB. A child inherits its parent's peak, so a small parent measures."""
    measured = [sys.executable, "-S", "-c", MEASURE, *command]
    return json.loads(subprocess.check_output(measured, env=env, input=stdin.encode()))


def time_until_ready(env):
    """Until the TUI has echoed a key and drawn its gauge, in either order."""
    started = time.perf_counter()
    with pexpect.spawn(
        HERMESISH, env=env | {"TERM": "xterm-256color"}, dimensions=(30, 120)
    ) as tui:
        tui.delaybeforesend = None
        tui.expect("@file")
        tui.send("ж")
        awaited = ["ж".encode(), GAUGE]
        while awaited:
            awaited.pop(tui.expect(awaited))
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


def furnish(home, sentence):
    """Rules, reminders, topics and a folder of notes, as someone who uses it all would have."""
    workspace = home / "workspace"
    if (home / "notes").exists():
        return
    rules = [f"- Do not run tool{number}. `shell(tool{number}*)`\n" for number in range(5)]
    (workspace / "RULES.md").write_text("".join(["- Answer in British English.\n", *rules]))
    lines = (f"- 2099-01-{day:02} 09:00: Water plant {day}\n" for day in range(1, 21))
    (workspace / "REMINDERS.md").write_text("".join(lines))
    (workspace / "topics").mkdir(exist_ok=True)
    for page in range(TOPIC_PAGES):
        items = "".join(f"- {sentence()}\n" for _ in range(MEMORIES // TOPIC_PAGES))
        (workspace / "topics" / f"topic-{page}.md").write_text(f"# Topic {page}\n\n{items}")
    write_notes(home / "notes", NOTES, sentence)


def configure(home, model):
    folders = json.dumps([str(home / "notes")])
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in model.items() if value)
    text = f"[memory]\nextract = false\n[notes]\nfolders = {folders}\n[model]\n{table}"
    (home / "config.toml").write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--llm", required=True, help="The path of llm 0.36's command")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    (scratch := arguments.scratch.absolute()).mkdir(exist_ok=True)
    home, _ = home_with_messages(scratch, 100_000, arguments.data)
    furnish(home, SentenceGenerator(arguments.data, seed=1))
    cues = [
        probe["query"]
        for file in sorted(arguments.data.glob("locomo/*.probes.jsonl"))
        for probe in read_jsonl(file)
        if probe["kind"] == "cue"
    ]
    prompts = cycle(cues)
    with StrictServer() as server, Anthropic() as anthropic, Gemini() as gemini:
        server.pages["/v1/models"] = {"data": [{"id": "chat", "max_model_len": 8192}]}
        local = {"name": "openai/chat", "api_base": server.url}
        (llm_home := scratch / "llm").mkdir(exist_ok=True)
        listed = [{"model_id": "chat", "model_name": "chat", "api_base": server.url}]
        (llm_home / "extra-openai-models.yaml").write_text(json.dumps(listed))
        env = environment(home) | {"LLM_USER_PATH": str(llm_home), "STAND_IN_KEY": KEY}

        def hermesish(*arguments, model=local, stdin=""):
            configure(home, model)
            return measure_process([HERMESISH, *arguments], env, stdin)

        def hook():
            event = {"hook_event_name": "UserPromptSubmit", "session_id": time.time()}
            return hermesish("hook", stdin=json.dumps(event | {"prompt": next(prompts)}))

        hermesish("search", "camping")  # The first one indexes the notes.
        cases = {
            "llm": lambda: measure_process([arguments.llm, "-m", "chat", next(prompts)], env),
            "-p": lambda: hermesish("-p", next(prompts)),
            "the TUI": lambda: time_until_ready(env),
            "-p on Anthropic": lambda: hermesish("-p", next(prompts), model=anthropic.settings()),
            "-p on Gemini": lambda: hermesish("-p", next(prompts), model=gemini.settings()),
            "search": lambda: hermesish("search", next(prompts)),
            "hook": hook,
            "memory stats": lambda: hermesish("memory", "stats"),
            "reminders run": lambda: hermesish("reminders", "run"),
        }
        rounds = [
            {name: case() for name, case in cases.items()} for _ in range(arguments.rounds + 1)
        ][1:]
        for name in cases:
            seconds, memory = (
                [median(results[case][column] for results in rounds) for case in (name, "llm")]
                for column in (0, 1)
            )
            peak = f"  {memory[0]:4.0f} MB  {memory[0] / memory[1]:.2f}x" if memory[0] else ""
            print(f"{name:18}{seconds[0]:6.2f} s  {seconds[0] / seconds[1]:.2f}x{peak}", flush=True)
        configure(home, local | {"name": "hosted_vllm/chat"})
        for typing in (0.5, 10):
            server.script("First-reply")
            waited = time_to_first_reply(env, typing)
            print(
                f"Through litellm, Enter to first reply after {typing} s of typing: {waited:.2f} s"
            )


if __name__ == "__main__":
    main()
