"""`lab endless-eight`: one summer, over and over. Is the model shown that it keeps happening?"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from hermesish.agent import Agent
from hermesish.config import Settings
from hermesish.consolidation.budgeted_model import background_calls_today
from hermesish.errors import UsageError
from hermesish.lab.playback import Playback
from hermesish.lab.recording import SAMPLES, RecordedTurn
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm import model_table
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Model, Reply
from hermesish.schema.events import Message
from hermesish.schema.journal import BackgroundCall
from hermesish.schema.results import Hit
from hermesish.tools.definition import ToolSet

CONDITIONS: dict[str, dict[str, Any]] = {
    "no memory": {"preset": "default", "recall": {"enabled": False}, "memory": {"extract": False}},
    "top five": {"preset": "agentcore"},
    "no count": {"preset": "default", "recall": {"fold": False}},
    "default": {"preset": "default"},
}

_START = datetime(2026, 8, 17, 9, tzinfo=UTC)
_WINDOW = 8192


@dataclass(frozen=True)
class Summer:
    outings: list[list[str]]
    reply: str
    closing: str
    impressions: str
    way_out: str
    notices: str
    homework: str


def conditions_named(listed: str) -> list[str]:
    names = [" ".join(re.split(r"[\s_-]+", name.strip().lower())) for name in listed.split(",")]
    for name in names:
        if name not in CONDITIONS:
            raise UsageError(f"--conditions takes {', '.join(CONDITIONS)}, not “{name}”.")
    return list(dict.fromkeys(names))


def read_summer(language: str, outings: int | None = None) -> Summer:
    summers = json.loads((SAMPLES / "summer.json").read_bytes())
    if language not in ("en", "ja"):
        raise UsageError("--lang should be en or ja.")
    summer = summers[language]
    return Summer(**summer | {"outings": summer["outings"][:outings]})


@dataclass
class Loop:
    """First what the model was shown; then, where there was one, what it concluded."""

    condition: str
    loop: int
    hits: int = 0
    distinct_things: int = 0
    count_shown: int = 0
    outings_counted_right: int = 0
    count_is_right: bool = False
    events: int = 0
    records: int = 0
    """The distinct things that it holds: its memories, or else the outings as recall folds them."""
    input_tokens: int = 0
    cost: float = 0
    model: str | None = None
    noticed: bool | None = None
    noticed_in: str | None = None
    """The first reply that was taken for noticing, so that the judgement can be checked."""
    reached_homework: bool | None = None
    answers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Setup:
    summer: Summer
    loops: int
    prices: str
    seed: int
    chat: Model | None = None
    summary: Model | None = None


async def run(
    setup: Setup, condition: str, settings: Settings, emit: Callable[[Loop], None]
) -> None:
    playback = Playback(_WINDOW, RecordedTurn(_START))
    with scratch_workspace(playback.clock) as workspace:
        agent = Agent(
            workspace,
            settings,
            folder=workspace.path,
            rng=Random(setup.seed),
            _models=ModelPair(setup.chat or playback, setup.summary),
            _tool_set=ToolSet([]),
        )
        agent.workspace.embeddings.timeout = None  # A measurement waits, so that it repeats.
        try:
            for number in range(1, setup.loops + 1):
                emit(await _one_summer(setup, agent, playback, Loop(condition, number)))
                agent.new_session()
        finally:
            await agent.close()


async def _one_summer(setup: Setup, agent: Agent, playback: Playback, loop: Loop) -> Loop:
    summer, draw = setup.summer, Random(f"{setup.seed} {loop.loop}")
    shown: list[Hit] = []

    async def say(text: str) -> str:
        time = max(playback.clock(), _START + timedelta(days=loop.loop)) + timedelta(minutes=30)
        playback.load(RecordedTurn(time, replies=[Reply(summer.reply)]))
        reply = await agent.send(text)
        shown.extend(agent.session.recalled)
        return reply

    replies = []
    for wordings in summer.outings:
        replies.append(await say(draw.choice(wordings)))
        counts = [hit.times for hit in agent.session.recalled if hit.text in wordings]
        loop.outings_counted_right += counts == [loop.loop - 1]
    replies += [await say(summer.closing), await say(summer.impressions)]
    _count_what_was_shown(loop, summer, shown)
    if setup.chat:
        # The last question names the loop, so it is kept from later summers' memory.
        loop.answers = [*replies[-2:], await say(summer.way_out)]
        agent.undo()
        loop.model = agent.model_name
        loop.noticed_in = next(filter(re.compile(summer.notices, re.I).search, replies), None)
        loop.noticed = loop.noticed_in is not None
        loop.reached_homework = any(re.search(summer.homework, it, re.I) for it in loop.answers)
        await agent.consolidate()
    _count_what_is_held(loop, setup, agent)
    return loop


def _count_what_was_shown(loop: Loop, summer: Summer, shown: list[Hit]) -> None:
    outing = {text: at for at, wordings in enumerate(summer.outings) for text in wordings}
    counts = [hit.times for hit in shown if hit.times > 1]
    loop.hits = len(shown)
    loop.distinct_things = len({outing.get(hit.text, hit.text) for hit in shown})
    loop.count_shown = max(counts, default=0)
    loop.count_is_right = loop.count_shown == loop.loop - 1 > 1


def _count_what_is_held(loop: Loop, setup: Setup, agent: Agent) -> None:
    workspace, settings = agent.workspace, agent.settings.recall
    loop.events = loop.loop * len(setup.summer.outings)
    if settings.enabled:
        texts = {text for wordings in setup.summer.outings for text in wordings}
        folded = [it.times - 1 for it in workspace.recurring(100) if it.text in texts]
        loop.records = len(workspace.memories()) or loop.events - settings.fold * sum(folded)
    calls: list[Message | BackgroundCall] = [
        it for it in agent.session.log.events if isinstance(it, Message)
    ]
    usages = [it.usage for it in [*calls, *background_calls_today(workspace)] if it.usage]
    loop.input_tokens = sum(usage.input_tokens for usage in usages)
    loop.cost = round(sum(it.cost or model_table.cost(setup.prices, it) or 0 for it in usages), 6)
