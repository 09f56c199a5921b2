"""Injects faults into the writes of real processes, and checks what the next start finds.

python -m tests.faults.campaign points [STEP]              every STEPth write, in four ways
python -m tests.faults.campaign kills [NUMBER [SECONDS]]   random kills among three processes
"""

import asyncio
import itertools
import json
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from hermesish import HermesishError
from tests.faults.workloads import (
    WORKLOADS,
    check_acknowledged,
    open_agent,
    open_workspace,
    prepare_project,
)
from tests.faults.write_faults import FAULT_KINDS, WriteFaultInjector

HAND_EDITED = {
    "MEMORY.md": "- written by hand {}",
    "RULES.md": "- Keep rule {} as I wrote it",
    "REMINDERS.md": "- 2099-01-01 09:00: Typed by hand {}",
    "topics/mine.md": "- Typed fact number {}",
}


def use_home(root):
    os.environ["HERMESISH_HOME"] = str(root / "home")


def edit_by_hand(root, name, number):
    (path := root / "workspace" / name).parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(f"{(line := HAND_EDITED[name].format(number))}\n")
    return name, line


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


def check(root, acknowledged, hand_edits):
    """Returns the acknowledged notes that are not in MEMORY.md: a tool may have failed."""

    async def check_and_go_on():
        async with open_agent(root, "") as agent:
            check_acknowledged(root, agent.workspace, acknowledged)
            for session in agent.workspace.sessions()[:4]:
                agent.resume(session.id)
                await agent.send("And now?")
            await agent.consolidate()
            return {f"- {memory.text}" for memory in agent.workspace.memories()}

    memories = asyncio.run(check_and_go_on())
    texts = {name: (root / "workspace" / name).read_text() for name in HAND_EDITED}
    lines = {name: set(re.sub(r" *<!--.*?-->", "", texts[name]).split("\n")) for name in texts}
    assert [line for name, line in hand_edits if line not in lines[name]] == []
    assert {line for name, line in hand_edits if name.startswith("topics")} <= memories
    notes = {f"- {line.split()[1]}two" for line in acknowledged if line.startswith("noted")}
    return notes - lines["MEMORY.md"]


def break_one_write(root, workload, kind, point):
    """False if the workload has fewer writes."""
    use_home(root)
    open_workspace(root).close()
    prepare_project(root, "zq")
    hand_edits = [edit_by_hand(root, name, 0) for name in HAND_EDITED]

    def work(acknowledge):
        WriteFaultInjector(root, point, kind, lambda: acknowledge("."))
        asyncio.run(workload(root, "zq", acknowledge))

    acknowledged = collect(*fork(work))
    run_in_child(lambda: check(root, [line for line in acknowledged if line != "."], hand_edits))
    shutil.rmtree(root)
    return "." in acknowledged


def points(scratch, step=1):
    broken = 0
    for start, (workload, kind) in enumerate(itertools.product(WORKLOADS, FAULT_KINDS)):
        for point in itertools.count(start * 7 % step, step):
            root = scratch / f"{workload.__name__}-{kind}-{point}"
            try:
                if not break_one_write(root, workload, kind, point):
                    break
            except AssertionError as error:
                raise AssertionError(root.name) from error
            broken += 1
    print(f"{broken} writes were broken, and nothing was lost.")


def kills(scratch, number=500, longest_wait=0.5):
    use_home(root := scratch / "shared")
    open_workspace(root).close()
    rng, names, acknowledged = random.Random(0), itertools.count(), []
    hand_edits = [edit_by_hand(root, name, "first") for name in HAND_EDITED]

    def start():
        process = next(names)

        def work(acknowledge):
            for day in itertools.count(process):
                prepare_project(scratch / "new", name := f"zq{process}x{day}x")
                (scratch / "new" / name).rename(root / name)
                asyncio.run(WORKLOADS[day % len(WORKLOADS)](root, name, acknowledge))

        return fork(work)

    running = [start() for _ in range(3)]
    for kill in range(number):
        time.sleep(rng.uniform(0.02, longest_wait))
        hand_edits.append(edit_by_hand(root, rng.choice(list(HAND_EDITED)), kill))
        child, pipe = running.pop(rng.randrange(3))
        os.kill(child, signal.SIGKILL)
        acknowledged += collect(child, pipe)
        running.append(start())
    for child, pipe in running:
        os.kill(child, signal.SIGKILL)
        acknowledged += collect(child, pipe)
    assert acknowledged
    assert not check(root, acknowledged, hand_edits)
    kinds = Counter(line.split()[0] for line in acknowledged)
    del kinds["done"]
    print(f"{number} kills and hand edits; {kinds.total()} steps survived: {dict(kinds)}")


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
        os.environ["HERMESISH_CACHE"] = f"{folder}/cache"
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        use_home(warm := Path(folder) / "warm")
        # Once here, so that a child is killed during writes and not during imports.
        prepare_project(warm, "zq")
        for each in WORKLOADS:
            asyncio.run(each(warm, "zq", len))
        {"points": points, "kills": kills}[sys.argv[1]](
            Path(folder), *map(json.loads, sys.argv[2:])
        )
