"""What checkpoints add to a turn, on a copy of a real repository, beside the same turn without."""

import argparse
import asyncio
import os
import resource
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from hermesish import Agent, Workspace
from tests.support.server import Say, StrictServer

_SETTLING_SECONDS = 2.1  # Files that are newer than this are read again at each scan.


def processor_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def turn_seconds(agent, server, call):
    server.script(Say(calls=[call]), "Done.")
    start = processor_seconds()
    await agent.send("Go on")
    return processor_seconds() - start


def git_status_seconds(project):
    start = processor_seconds()
    subprocess.run(["git", "status", "--porcelain"], cwd=project, capture_output=True, check=True)
    return processor_seconds() - start


async def measure(project, server, rounds):
    model = {"name": "openai/chat", "api_base": server.url, "context_window": 200_000}
    agents = []
    for name, checkpoints in (("without", False), ("with", True)):
        settings = {
            "model": model,
            "recall": {"embeddings": "off"},
            "tools": {"approval": "auto", "checkpoints": checkpoints},
        }
        agents.append(Agent(Workspace.open(name, settings=settings), folder=project))
        await turn_seconds(agents[-1], server, ("read_file", {"path": "."}))
    command = ("shell", {"command": "date >> benchmark.txt"})
    cases = {
        "first command": (1, lambda: command),
        "later command": (rounds, lambda: command),
        "file tool": (
            rounds,
            lambda: ("write_file", {"path": "benchmark.md", "content": str(time.time())}),
        ),
    }
    for name, (count, call) in cases.items():
        times = [
            [await turn_seconds(agent, server, call()) for agent in agents] for _ in range(count)
        ]
        without, with_them = map(median, zip(*times, strict=True))
        status = median(git_status_seconds(project) for _ in range(5))
        print(
            f"{name:15}{without * 1000:5.0f} ms without, {with_them * 1000:5.0f} ms with: "
            f"{with_them / without:.1f}x; the difference is {(with_them - without) / status:.0f}x "
            f"git status ({status * 1000:.0f} ms)"
        )
    store = agents[1].workspace.path / ".cache" / "checkpoints"
    print(f"The store: {sum(path.stat().st_size for path in store.rglob('*')) / 1e6:.1f} MB")
    for agent in agents:
        await agent.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    scratch = arguments.scratch.resolve() / "checkpoints"
    shutil.rmtree(scratch, ignore_errors=True)
    project = scratch / "project"
    subprocess.run(
        ["git", "clone", "-q", "--depth=1", arguments.repository.resolve().as_uri(), project],
        check=True,
    )
    files = [path for path in project.rglob("*") if ".git" not in path.parts and path.is_file()]
    print(f"{len(files):,} files, {sum(path.stat().st_size for path in files) / 1e6:.0f} MB")
    os.environ |= {
        "HERMESISH_HOME": str(scratch / "home"),
        "HERMESISH_CACHE": str(scratch / "cache"),
    }
    time.sleep(_SETTLING_SECONDS)
    with StrictServer() as server:
        asyncio.run(measure(project, server, arguments.rounds))


if __name__ == "__main__":
    main()
