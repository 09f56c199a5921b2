"""How long a built-in model keeps its user waiting: python -m tests.benchmarks.builtin NAME"""

import asyncio
import sys
import time

from hermesish import Agent
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm.types import Delta
from hermesish.schema.events import local_now

TURNS = (
    ("The first turn, with nothing cached", "Who wrote Middlemarch? Answer in one sentence."),
    ("The second turn", "Describe its plot in three sentences."),
    ("A turn after an extraction", "When was it published? Answer in one sentence."),
)


async def timed_turn(agent, title, text):
    token_times = []
    agent.on_update = lambda update: (
        isinstance(update, Delta) and token_times.append(time.monotonic())
    )
    started = time.monotonic()
    await agent.send(text)
    usage = agent.conversation.last("assistant").usage
    rate = usage.output_tokens / (token_times[-1] - token_times[0])
    print(
        f"{title}: first token after {token_times[0] - started:.1f} s, {usage.cached_tokens} of "
        f"{usage.input_tokens} tokens cached, {usage.output_tokens} written at {rate:.1f} a second",
        flush=True,
    )


async def main(name):
    settings = {
        "model": {"name": name},
        "recall": {"embeddings": "off"},
        "memory": {"review": False},
    }
    with scratch_workspace(local_now) as workspace:
        async with Agent(workspace, settings, folder=workspace.path) as agent:
            await agent.models.prepare(lambda _: None)
            for turn in TURNS[:2]:
                await timed_turn(agent, *turn)
            started = time.monotonic()
            await agent.consolidate()
            print(f"The extraction: {time.monotonic() - started:.0f} s")
            await timed_turn(agent, *TURNS[2])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
