"""How much of what a coding session goes on to use is still in the request after /compress.

    python -m tests.benchmarks.work_retention DATA

`DATA/work/session.jsonl` is a session log. Each line of `DATA/work/needed.jsonl` names a user
message by its `line`, with the `paths` and `commands` that the next five turns use again.
"""

import argparse
import asyncio
import json
from datetime import datetime
from pathlib import Path
from statistics import fmean

from hermesish.agent import Agent
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import ModelInfo
from tests.benchmarks.data import read_jsonl

KINDS = ("paths", "commands")


class Unused:
    """A model with a window. Compressing without one never calls it."""

    def __init__(self, window):
        self._info = ModelInfo("none", window, can_summarise=False, free=True)

    async def prepare(self, report):
        return self._info


def request_text(request):
    parts = [message["content"] for message in request.messages]
    calls = (call for message in request.messages for call in message.get("tool_calls", ()))
    return "\n".join([*parts, *(call["function"]["arguments"] for call in calls)])


async def compressed_layout(records, window, strategy):
    settings = {"compression": {"strategy": strategy}, "recall": {"enabled": False}}
    now = datetime.fromisoformat(records[-1]["time"])
    with scratch_workspace(lambda: now, settings) as workspace:
        log = workspace.path / "sessions" / "work.jsonl"
        log.parent.mkdir(exist_ok=True)
        log.write_text("".join(json.dumps(record) + "\n" for record in records))
        models = ModelPair(Unused(window))
        async with Agent(workspace, folder=workspace.path, _models=models) as agent:
            agent.resume("work")
            await agent.compress()
            return agent.session.layout()


async def measure(records, probes, window, strategy):
    kept, sizes, ledgers = {kind: [] for kind in KINDS}, [], []
    for probe in probes:
        layout = await compressed_layout(records[: probe["line"]], window, strategy)
        text = request_text(layout.request)
        for kind in KINDS:
            kept[kind] += [item in text for item in probe[kind]]
        sizes.append(layout.total_tokens / window)
        ledgers.append(layout.ledger_tokens)
    shares = ", ".join(f"{kind} {sum(found)} of {len(found)}" for kind, found in kept.items())
    fullness = f"{fmean(sizes):.0%} full (at most {max(sizes):.0%})"
    return f"{shares}; {fullness}; the ledger takes {fmean(ledgers):,.0f} tokens"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--window", type=int, default=32_000)
    parser.add_argument("--strategy", default="extractive")
    parser.add_argument("--half", choices=["first", "second"], help="of the probes; default: both")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth probe")
    options = parser.parse_args()
    records, probes = (read_jsonl(options.data / f"work/{n}.jsonl") for n in ("session", "needed"))
    halves = {"first": probes[: len(probes) // 2], "second": probes[len(probes) // 2 :]}
    for half in [options.half] if options.half else halves:
        chosen = halves[half][:: options.every]
        result = asyncio.run(measure(records, chosen, options.window, options.strategy))
        print(f"The {half} half: {result}")


if __name__ == "__main__":
    main()
