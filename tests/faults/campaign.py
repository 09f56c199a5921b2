"""Injects faults into the writes of real processes, and checks what the next start finds.

python -m tests.faults.campaign points [STEP]              every STEPth write, in four ways
python -m tests.faults.campaign kills [NUMBER [SECONDS]]   random kills among three processes
"""

import asyncio
import itertools
import json
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from hermesish import Agent, HermesishError, Workspace
from tests.faults.write_faults import FAULT_KINDS, WriteFaultInjector
from tests.support import chatter, files_holding
from tests.support.scripted import Scripted

SETTINGS = {
    "recall": {"embeddings": "off"},
    "memory": {"daily_calls": 10**6, "daily_tokens": 10**9, "memory_limit": 10**6},
}
HAND_EDIT = "- written by hand"


def open_workspace(path):
    return Workspace.open(path, settings=SETTINGS, on_warning=lambda _: None)


async def run_workload(path, name, acknowledge, attempt):
    """Chat, a note, compression, extraction, forget and reindex."""
    with open_workspace(path) as workspace:
        async with Agent(workspace, _models=Scripted().as_models()) as agent:

            async def say(word, text):
                await agent.send(text)
                acknowledge(word)

            async def forget():
                workspace.forget(f"{name}secret")
                acknowledge(f"!{name}secret")

            async def reindex():
                workspace.reindex()

            await attempt(
                say(f"{name}one", f"{name}one fact: {name} keeps bees. {chatter(1, 900)}")
            )
            await attempt(agent.send(f"fact: the password is {name}secret"))
            await attempt(say(f"{name}two", f"{chatter(2, 900)} note: {name}two"))
            for work in (agent.compress, agent.consolidate, forget, reindex):
                await attempt(work())
            await attempt(say(f"{name}three", f"{name}three"))


def fork(work):
    """The child's id, and the pipe on which it acknowledges."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        return child, reading
    try:
        work(lambda word: os.write(writing, f"{word}\n".encode()))
    except HermesishError:
        pass
    except BaseException:
        os.write(writing, f"?{traceback.format_exc()!r}\n".encode())
    os._exit(0)


def collect(child, pipe):
    with os.fdopen(pipe) as file:
        acknowledged = file.read().split("\n")[:-1]
    os.waitpid(child, 0)
    assert not [word for word in acknowledged if word[0] == "?"], acknowledged
    return acknowledged


async def ignore_errors(work):
    with suppress(HermesishError):
        await work


def check(path, acknowledged, hand_edits):
    async def resume_sessions(workspace):
        async with Agent(workspace, _models=Scripted().as_models()) as agent:
            for session in workspace.sessions()[:4]:
                agent.resume(session.id)
                await agent.send("And now?")
            await agent.consolidate()

    with open_workspace(path) as workspace:
        for word in acknowledged:
            if word[0] == "!":
                assert not (files := files_holding(path, word[1:])), (word, files)
            else:
                assert workspace.search(word, role="user"), word
        lines = set((path / "MEMORY.md").read_text().split("\n"))
        notes = {f"- {word}" for word in acknowledged if word.endswith("two")}
        assert hand_edits <= lines, hand_edits - lines
        asyncio.run(resume_sessions(workspace))
    return notes - lines


def points(scratch, step=1):
    broken = 0
    for start, kind in enumerate(FAULT_KINDS):
        for point in itertools.count(start % step, step):
            open_workspace(path := scratch / f"{kind}-{point}").close()
            (path / "MEMORY.md").write_text(f"{HAND_EDIT}\n")

            def work(acknowledge, path=path, point=point, kind=kind):
                WriteFaultInjector(path, point, kind, lambda: acknowledge("."))
                asyncio.run(run_workload(path, "zq", acknowledge, ignore_errors))

            acknowledged = collect(*fork(work))
            run_in_child(
                lambda path=path, acknowledged=acknowledged: check(
                    path, [word for word in acknowledged if word != "."], {HAND_EDIT}
                )
            )
            if "." not in acknowledged:
                break
            broken += 1
    print(f"{broken} writes were broken, and nothing was lost.")


def kills(scratch, number=500, longest_wait=0.5):
    open_workspace(path := scratch / "shared").close()
    rng, names, acknowledged, hand_edits = random.Random(0), itertools.count(), [], set()

    def start():
        name = next(names)

        def work(acknowledge):
            for day in itertools.count():
                asyncio.run(run_workload(path, f"zq{name}x{day}", acknowledge, ignore_errors))

        return fork(work)

    running = [start() for _ in range(3)]
    for kill in range(number):
        time.sleep(rng.uniform(0.02, longest_wait))
        with (path / "MEMORY.md").open("a") as file:
            hand_edits.add(line := f"{HAND_EDIT} {kill}")
            file.write(f"{line}\n")
        child, pipe = running.pop(rng.randrange(3))
        os.kill(child, signal.SIGKILL)
        acknowledged += collect(child, pipe)
        running.append(start())
    for child, pipe in running:
        os.kill(child, signal.SIGKILL)
        acknowledged += collect(child, pipe)
    assert acknowledged
    assert not check(path, acknowledged, hand_edits)
    print(
        f"{number} kills; {len(acknowledged)} acknowledged steps and {number} hand edits survived."
    )


def run_in_child(work):
    """So that this process stays without threads, and safe to fork."""
    collect(*fork(lambda _: _fail_on_error(work)))


def _fail_on_error(work):
    try:
        work()
    except HermesishError as error:
        raise AssertionError from error


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HERMESISH_HOME"] = os.environ["HERMESISH_CACHE"] = f"{folder}/home"
        # Once here, so that a child is killed during writes and not during imports.
        asyncio.run(run_workload(Path(folder) / "warm", "zq", len, ignore_errors))
        {"points": points, "kills": kills}[sys.argv[1]](
            Path(folder), *map(json.loads, sys.argv[2:])
        )
