"""A model, tools and a clock that play back a recording."""

from collections import deque
from datetime import datetime
from random import Random

from hermesish.agent import Agent
from hermesish.config import Settings
from hermesish.lab.recording import RecordedTurn
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import ModelInfo, Reply, Reporter, Request
from hermesish.schema.events import ToolCall
from hermesish.tools.definition import ToolContext, ToolSet
from hermesish.tools.registry import BUILTIN_TOOLS
from hermesish.workspace import Workspace


class Playback:
    """A Model that returns recorded replies, and keeps the requests of the current turn."""

    def __init__(self, window: int, first: RecordedTurn) -> None:
        self._info = ModelInfo("recording", window, can_summarise=False, free=True)
        self.load(first)

    def load(self, turn: RecordedTurn) -> None:
        self.turn = turn
        self.requests: list[Request] = []
        self._replies = deque(turn.replies)

    def clock(self) -> datetime:
        return self.turn.time

    async def prepare(self, report: Reporter) -> ModelInfo:
        return self._info

    async def complete(self, request: Request, report: Reporter) -> Reply:
        self.requests.append(request)
        return self._replies.popleft()

    async def close(self) -> None: ...


class RecordedTools(ToolSet):
    """The real schemas, with recorded results: a replay runs nothing."""

    def __init__(self, playback: Playback) -> None:
        super().__init__(BUILTIN_TOOLS)
        self._playback = playback

    async def run(self, call: ToolCall, context: ToolContext) -> str:
        return self._playback.turn.tool_results.get(call.id, "")


def repeatable_agent(
    workspace: Workspace, settings: Settings, seed: int, models: ModelPair, tools: ToolSet
) -> Agent:
    """It has a fixed seed, and waits for embeddings however long they take."""
    folder, rng = workspace.path, Random(seed)
    agent = Agent(workspace, settings, folder=folder, rng=rng, _models=models, _tool_set=tools)
    agent.workspace.embeddings.timeout = None
    return agent
