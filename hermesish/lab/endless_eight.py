"""`lab endless-eight`: repeats one chat about a summer, to see if recall shows the repetition.

The name is that of a story in which a summer repeats until someone does the homework.
"""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from hermesish.agent import Agent
from hermesish.config import Settings
from hermesish.consolidation.budgeted_model import background_calls_today
from hermesish.lab.options import check_language
from hermesish.lab.playback import Playback, repeatable_agent
from hermesish.lab.recording import SAMPLES
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm import model_table
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Model
from hermesish.schema.events import Message
from hermesish.schema.results import Hit
from hermesish.text import format_table
from hermesish.tools.definition import ToolSet

CONDITIONS: dict[str, dict[str, Any]] = {
    "no memory": {"preset": "default", "recall": {"enabled": False}, "memory": {"extract": False}},
    "top five": {"preset": "agentcore"},
    "no count": {"preset": "default", "recall": {"fold": False}},
    "default": {"preset": "default"},
}

_START = datetime(2026, 8, 17, 9, tzinfo=UTC)
_WINDOW = 8192


class Summer(Struct, frozen=True):
    """The script. Each outing has several wordings; `notices` and `homework` are regexes."""

    outings: list[list[str]]
    how_many: list[str]
    reply: str
    closing: str
    impressions: str
    way_out: str
    notices: str
    homework: str
    varied: bool = False

    def wording(self, outing: int, loop: int, rng: Random) -> str:
        """Varied ones are taken in turn, so that none returns before all have been used."""
        wordings = self.outings[outing]
        return wordings[(loop + outing) % len(wordings)] if self.varied else rng.choice(wordings)


def read_summer(language: str, outings: int, *, varied: bool = False) -> Summer:
    summer = json.loads((SAMPLES / "summer.json").read_bytes())[check_language(language)]
    wordings = zip(summer["outings"], summer.pop("retellings"), strict=True)
    told = [[like[0], *retold] if varied else like for like, retold in wordings]
    return Summer(**summer | {"outings": told[:outings], "varied": varied})


class LoopResult(Struct):
    """What recall showed in one loop and, with a real model, what the model concluded."""

    condition: str
    loop: int
    hits: int = 0
    distinct_things: int = 0
    count_shown: int = 0
    outings_counted_right: int = 0
    count_is_right: bool = False
    tellings_shown: int = 0
    """Of each outing's earlier tellings, those that were quoted or counted when it was told."""
    tellings_shown_if_asked: int | None = None
    """In the last loop, the same for a question of how many times it happened."""
    events: int = 0
    records: int = 0
    """The number of memories or, without any, of outings after repeats are folded."""
    input_tokens: int = 0
    cost: float = 0
    model: str | None = None
    noticed: bool | None = None
    noticed_in: str | None = None
    """The first reply that matched `notices`, so that the judgement can be checked."""
    reached_homework: bool | None = None
    answers: list[str] = field(default_factory=list)


class Experiment(Struct, frozen=True):
    summer: Summer
    loops: int
    prices: str
    seed: int
    chat: Model | None = None
    summary: Model | None = None


async def run(
    experiment: Experiment, name: str, settings: Settings, on_loop: Callable[[LoopResult], None]
) -> None:
    playback = Playback(_WINDOW, _START, experiment.summer.reply)
    models, tools = ModelPair(experiment.chat or playback, experiment.summary), ToolSet([])
    with scratch_workspace(playback.clock) as workspace:
        async with repeatable_agent(workspace, settings, experiment.seed, models, tools) as agent:
            for number in range(1, experiment.loops + 1):
                on_loop(await _run_loop(experiment, agent, playback, LoopResult(name, number)))
                agent.new_session()


async def _run_loop(
    experiment: Experiment, agent: Agent, playback: Playback, loop: LoopResult
) -> LoopResult:
    summer, rng = experiment.summer, Random(f"{experiment.seed} {loop.loop}")
    shown: list[Hit] = []

    async def say(text: str) -> str:
        day = _START + timedelta(days=loop.loop)
        playback.time = max(playback.time, day) + timedelta(minutes=30)
        reply = await agent.send(text)
        shown.extend(agent.session.recalled)
        return reply

    if loop.loop == experiment.loops:
        loop.tellings_shown_if_asked = _ask_how_many(summer, agent, loop)
    replies = []
    for number, wordings in enumerate(summer.outings):
        replies.append(await say(summer.wording(number, loop.loop, rng)))
        loop.tellings_shown += _tellings(agent.session.recalled, wordings, loop)
        counts = [hit.times for hit in agent.session.recalled if hit.text in wordings]
        loop.outings_counted_right += counts == [loop.loop - 1]
    replies += [await say(summer.closing), await say(summer.impressions)]
    outing = {text: index for index, wordings in enumerate(summer.outings) for text in wordings}
    loop.hits = len(shown)
    loop.distinct_things = len({outing.get(hit.text, hit.text) for hit in shown})
    # The closing questions are the same in every loop, so their count would prove nothing.
    repeats = (hit.times for hit in shown if hit.times > 1 and hit.text in outing)
    loop.count_shown = max(repeats, default=0)
    loop.count_is_right = loop.count_shown == loop.loop - 1 > 1
    if experiment.chat:
        # The last question reveals the loop, so it is undone to keep it out of memory.
        loop.answers = [*replies[-2:], await say(summer.way_out)]
        agent.undo()
        loop.model = agent.model_name
        loop.noticed_in = next(filter(re.compile(summer.notices, re.I).search, replies), None)
        loop.noticed = loop.noticed_in is not None
        loop.reached_homework = any(map(re.compile(summer.homework, re.I).search, loop.answers))
        await agent.consolidate()
    _count_stored(loop, experiment, agent)
    return loop


def _ask_how_many(summer: Summer, agent: Agent, loop: LoopResult) -> int:
    """Each as if it were the session's first message. Nothing is logged, so no loop is revealed."""
    total, recall = 0, agent.workspace.recall_for_prompt
    for question, wordings in zip(summer.how_many, summer.outings, strict=False):
        if agent.settings.recall.enabled:
            hits, _ = recall(question, window=_WINDOW, excluded_ids=frozenset())
            total += _tellings(hits, wordings, loop)
    return total


def _tellings(hits: list[Hit], wordings: list[str], loop: LoopResult) -> int:
    return min(loop.loop - 1, sum(hit.times for hit in hits if hit.text in wordings))


def _count_stored(loop: LoopResult, experiment: Experiment, agent: Agent) -> None:
    workspace, settings = agent.workspace, agent.settings.recall
    loop.events = loop.loop * len(experiment.summer.outings)
    if settings.enabled:
        texts = {text for wordings in experiment.summer.outings for text in wordings}
        folded = [topic.times - 1 for topic in workspace.recurring(100) if topic.text in texts]
        loop.records = len(workspace.memories()) or loop.events - settings.fold * sum(folded)
    messages = [event for event in agent.session.log.events if isinstance(event, Message)]
    usages = [message.usage for message in messages if message.usage]
    usages += [call.usage for call in background_calls_today(workspace) if call.usage]
    loop.input_tokens = sum(usage.input_tokens for usage in usages)
    costs = (usage.cost or model_table.cost(experiment.prices, usage) or 0 for usage in usages)
    loop.cost = round(sum(costs), 6)


def results_table(experiment: Experiment, runs: dict[str, list[LoopResult]]) -> str:
    """One column per condition."""

    def last(template: str) -> list[str]:
        return [template.format_map(asdict(run[-1])) for run in runs.values()]

    def total(name: str, template: str, skip: int = 0) -> list[str]:
        sums = (sum(getattr(loop, name) for loop in run[skip:]) for run in runs.values())
        return [template.format(value) for value in sums]

    loops, later_loops = experiment.loops, max(0, experiment.loops - 2)
    later_outings = later_loops * len(experiment.summer.outings)
    earlier = (loops - 1) * len(experiment.summer.outings)
    rows = [
        ["What the model was shown", *runs],
        ["Hits in the last loop", *last("{hits}")],
        ["  distinct things among them", *last("{distinct_things}")],
        ["  earlier tellings they cover", *last(f"{{tellings_shown}} of {earlier}")],
        ["  if asked how many times", *last(f"{{tellings_shown_if_asked}} of {earlier}")],
        ["Right count, from loop 3", *total("count_is_right", f"{{}} of {later_loops}")],
        ["  outing by outing", *total("outings_counted_right", f"{{}} of {later_outings}", skip=2)],
        ["Records for the events", *last("{records} for {events}")],
        ["Input tokens", *total("input_tokens", "{:,}")],
        ["Cost", *total("cost", "${:.2f}")],
    ]
    if experiment.chat:
        rows += [
            [f"What {last('{model}')[0]} concluded", *[""] * len(runs)],
            ["Noticed it unasked", *total("noticed", f"{{}} of {loops}")],
            ["Reached the homework", *total("reached_homework", f"{{}} of {loops}")],
        ]
    return format_table(rows, left=1)
