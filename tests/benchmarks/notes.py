"""What a large folder of notes costs, in processor time, beside the same workspace with none."""

import argparse
import asyncio
import json
import os
import random
import resource
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import pexpect
import psutil

from hermesish import Agent, Workspace
from hermesish.llm.types import Notice
from tests.benchmarks.data import HERMESISH, SentenceGenerator, environment, write_chat
from tests.support import until
from tests.support.server import StrictServer

SETTINGS = """[model]
name = "openai/chat"
api_base = "{url}"
context_window = 200000
[memory]
extract = false
[recall]
embeddings = "off"
[notes]
folders = {folders}
"""


def write_notes(folder, count, sentence):
    rng = random.Random(0)
    for number in range(count):
        lines = ["---", f"tags: [area{number % 40}]", f"aliases: [Topic {number}]", "---"]
        for _ in range(rng.randint(1, 5)):
            heading = " ".join(sentence().split()[:3])
            link = f"[[Note {rng.randrange(count)}]]"
            lines += [f"## {heading}", f"{sentence()} {link}", "", f"- {sentence()}", ""]
        (file := folder / f"Area {number % 40}" / f"Note {number}.md").parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_text("\n".join(lines))


def process_seconds(home, *arguments, stdin=""):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command, env = [HERMESISH, *arguments], environment(home)
    subprocess.run(command, env=env, input=stdin.encode(), capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def seconds_to_first_echo(home):
    env = environment(home) | {"TERM": "xterm-256color"}
    with pexpect.spawn(HERMESISH, env=env, dimensions=(30, 120), timeout=120) as tui:
        tui.delaybeforesend = None
        tui.expect("@file")
        tui.send("ж")
        tui.expect("ж".encode())
        seconds = sum(psutil.Process(tui.pid).cpu_times()[:2])
        tui.sendcontrol("q")
        tui.expect(pexpect.EOF)
    return seconds


async def turn_seconds(home, prompts, *, is_indexing):
    """Of every thread of the process, so that background work during a turn counts."""
    os.environ["HERMESISH_HOME"] = str(home)
    times, updates = [], []
    with Workspace.open() as workspace:
        workspace.index.catch_up()
        async with Agent(workspace, interactive=True, on_update=updates.append) as agent:
            await agent.prepare()
            if is_indexing:
                await until(lambda: any(isinstance(update, Notice) for update in updates))
            for prompt in prompts:
                await asyncio.sleep(0.5)
                started = time.process_time()
                await agent.send(prompt)
                times.append(time.process_time() - started)
    assert not any("are indexed" in getattr(update, "text", "") for update in updates)
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path, help="A new folder")
    parser.add_argument("--notes", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    (scratch := arguments.scratch.absolute()).mkdir()
    sentence = SentenceGenerator(arguments.data)
    write_notes(scratch / "vault", arguments.notes, sentence)
    write_chat(scratch / "chat.jsonl", 2000, sentence)
    prompts = [sentence() for _ in range(9)]
    with StrictServer() as server:

        def home_like(original, name, folders):
            shutil.rmtree(home := scratch / name, ignore_errors=True)
            shutil.copytree(original, home)
            text = SETTINGS.format(url=server.url, folders=json.dumps(folders))
            (home / "config.toml").write_text(text)
            return home

        process_seconds(base := scratch / "base", "import", "chat", str(scratch / "chat.jsonl"))
        vault = [str(scratch / "vault")]
        indexed = home_like(base, "indexed", vault)
        print(f"First indexing: {process_seconds(indexed, 'search', 'camping'):.1f} s")
        states = {"none": (base, []), "indexing": (base, vault), "indexed": (indexed, vault)}
        event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": prompts[0]})
        cases = {
            "start of the TUI": lambda home, _: seconds_to_first_echo(home),
            "turn in a chat": lambda home, state: asyncio.run(
                turn_seconds(home, prompts, is_indexing=state == "indexing")
            ),
            "-p": lambda home, _: process_seconds(home, "-p", prompts[0]),
            "hook": lambda home, _: process_seconds(home, "hook", stdin=event),
        }
        for name, case in cases.items():
            rounds = [
                [
                    case(home_like(original, "run", folders), state)
                    for state, (original, folders) in states.items()
                ]
                for _ in range(arguments.rounds)
            ]
            none, *others = map(median, zip(*rounds, strict=True))
            ratios = (
                f"{state} {seconds / none:.2f}x"
                for state, seconds in zip(list(states)[1:], others, strict=True)
            )
            print(f"{name:18}{none:6.3f} s with no notes; {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    main()
