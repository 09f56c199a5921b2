"""What a long session and a long year cost, with a scripted model."""

import argparse
import asyncio
import os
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
from tests.benchmarks.data import HERMESISH, SentenceGenerator, environment, p95
from tests.support.scripted import Scripted
from tests.support.server import Say, StrictServer

SETTINGS = {"compression": {"strategy": "extractive"}, "recall": {"embeddings": "off"}}


async def turn(agent, text):
    started = time.perf_counter()
    await agent.send(text)
    milliseconds = 1000 * (time.perf_counter() - started)
    await agent.settle()
    return milliseconds


async def sessions(home, sentence, sizes):
    """For each size, a session in a workspace of its own, and the median time of a turn in it.

    The timed turns alternate, so that a change in the machine's speed affects all equally.
    """
    async with AsyncExitStack() as stack:
        agents = {}
        for size in sorted(sizes, reverse=True):
            workspace = stack.enter_context(Workspace.open(home / str(size), settings=SETTINGS))
            agent = Agent(workspace, _models=Scripted(reply=sentence).as_models())
            agents[size] = await stack.enter_async_context(agent)
            for _ in range(size // 2):
                await turn(agent, sentence())
        rounds = [{size: await turn(agents[size], sentence()) for size in sizes} for _ in range(40)]
        return {
            size: (agents[size].session_id, median(row[size] for row in rounds)) for size in sizes
        }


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
    parser.add_argument("what", choices=["session", "year"])
    arguments = parser.parse_args()
    sentence = SentenceGenerator(arguments.data)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HERMESISH_HOME"] = str(home := Path(scratch))
        if arguments.what == "year":
            asyncio.run(year(home / "year", sentence))
            return
        for size, (session, turn_ms) in asyncio.run(sessions(home, sentence, (50, 5000))).items():
            echo_median, echo_p95 = key_to_echo(home, home / str(size), session, sentence)
            print(
                f"{size:>5} messages: {turn_ms:.0f} ms a turn; "
                f"key to echo {echo_median:.0f} ms, p95 {echo_p95:.0f} ms",
                flush=True,
            )


if __name__ == "__main__":
    main()
