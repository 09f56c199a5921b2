"""What a long session and a long year cost, with a scripted model."""

import argparse
import asyncio
import os
import shutil
import tempfile
import threading
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import pexpect
import psutil

from hermesish import Agent, Workspace
from tests.benchmarks.data import HERMESISH, SentenceGenerator, environment, home_with_messages, p95
from tests.support.scripted import Scripted
from tests.support.server import Say, StrictServer

SETTINGS = {"compression": {"strategy": "extractive"}, "recall": {"embeddings": "off"}}


async def turn(agent, text):
    started = time.perf_counter()
    await agent.send(text)
    milliseconds = 1000 * (time.perf_counter() - started)
    await agent.settle()
    return milliseconds


async def fill_session(path, sentence, size):
    """With a command now and then, so that the session has records of work."""
    with Workspace.open(path, settings=SETTINGS) as workspace:
        # Recalling for each of these turns would take minutes.
        settings, models = {"recall": {"when": "start"}}, Scripted(reply=sentence).as_models()
        async with Agent(workspace, settings, _models=models) as agent:
            for number in range(size // 2):
                await turn(agent, sentence())
                if number % 25 == 0:
                    await agent.run_command(f"make step{number}")
            return agent.session_id


async def median_turns(home, sentence, sessions):
    """The timed turns alternate, so that a change in the machine's speed affects all equally."""
    async with AsyncExitStack() as stack:
        agents = {}
        for size, session in sessions.items():
            workspace = stack.enter_context(Workspace.open(home / str(size), settings=SETTINGS))
            workspace.index.catch_up()
            agent = Agent(workspace, _models=Scripted(reply=sentence).as_models())
            agents[size] = await stack.enter_async_context(agent)
            agent.resume(session)
        rounds = [
            {size: await turn(agents[size], sentence()) for size in agents} for _ in range(60)
        ]
        return [median(row[size] for row in rounds[10:]) for size in agents]


def compare_sessions(home, sentence, history):
    sizes = (50, 5000)
    sessions = {size: asyncio.run(fill_session(home / str(size), sentence, size)) for size in sizes}
    for size, session in sessions.items():
        echo_median, echo_p95 = key_to_echo(home, home / str(size), session, sentence)
        print(f"{size:>5} messages: key to echo {echo_median:.0f} ms, p95 {echo_p95:.0f} ms")
    for label, other_logs in (("Alone", None), ("Beside 100,000 messages", history)):
        for size in sizes if other_logs else ():
            shutil.copytree(other_logs, home / str(size) / "sessions", dirs_exist_ok=True)
        short, long = asyncio.run(median_turns(home, sentence, sessions))
        print(f"{label}: {short:.0f} and {long:.0f} ms a turn, {long / short:.2f}x", flush=True)


def key_to_echo(home, workspace, session, sentence):
    with StrictServer() as server:
        (home / "config.toml").write_text(
            f'[memory]\nextract = false\n[model]\nname = "openai/chat"\n'
            f'api_base = "{server.url}"\ncontext_window = 8192'
        )
        text = "Streaming. " + "\n\n".join(sentence() for _ in range(40))
        server.script(Say(text, pause=threading.Event(), drip=0.02))
        options, env = ["-w", str(workspace), "-r", session], environment(home)
        with pexpect.spawn(
            HERMESISH, options, env=env | {"TERM": "xterm-256color"}, dimensions=(30, 120)
        ) as tui:
            tui.delaybeforesend, times = None, []
            tui.expect("@file")
            tui.send("Go on\r")
            tui.expect("Streaming")
            for letter in "абвгдежзийклмнопрстуфхцчшщъыьэюя":
                started = time.perf_counter()
                tui.send(letter)
                tui.expect(letter.encode())
                times.append(1000 * (time.perf_counter() - started))
                tui.expect([pexpect.TIMEOUT], timeout=0.08)
            tui.sendcontrol("q")
            tui.expect(pexpect.EOF)
    return median(times), p95(times)


async def year(path, sentence):
    now, times = [datetime(2026, 1, 1, tzinfo=UTC)], []
    with Workspace.open(path, settings=SETTINGS, clock=lambda: now[0]) as workspace:
        async with Agent(
            workspace, interactive=True, _models=Scripted(reply=sentence).as_models()
        ) as agent:
            for day in range(1, 366):
                now[0] += timedelta(days=1)
                times += [
                    await turn(agent, f"{'fact: ' * (number < 3)}{sentence()}")
                    for number in range(10)
                ]
                await agent.consolidation.wait_until_idle()
                agent.new_session()
                if day in (91, 182, 365):
                    disk = (
                        sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) / 1e6
                    )
                    memory = psutil.Process().memory_info().rss / 1e6
                    print(
                        f"Day {day}: {disk:.1f} MB on disk, {memory:.0f} MB of memory, "
                        f"{median(times[-100:]):.0f} ms a turn",
                        flush=True,
                    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=lambda name: Path(name).absolute())
    parser.add_argument("what", choices=["session", "year"])
    arguments = parser.parse_args()
    arguments.scratch.mkdir(exist_ok=True)
    sentence = SentenceGenerator(arguments.data)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HERMESISH_HOME"] = str(home := Path(scratch))
        if arguments.what == "year":
            asyncio.run(year(home / "year", sentence))
            return
        history, _ = home_with_messages(arguments.scratch, 100_000, arguments.data)
        os.chdir(home)
        compare_sessions(home, sentence, history / "workspace" / "sessions")


if __name__ == "__main__":
    main()
