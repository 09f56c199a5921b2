"""A stand-in for the chat model, with a clock that the experiment sets."""

from datetime import datetime
from random import Random

from hermesish.agent import Agent
from hermesish.config import Settings
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import ModelInfo, Reply, Reporter, Request
from hermesish.tools.definition import ToolSet
from hermesish.workspace import Workspace


class Playback:
    """A Model that always gives the same reply."""

    def __init__(self, window: int, time: datetime, reply: str = "") -> None:
        self.info = ModelInfo("recording", window, can_summarise=False, free=True)
        self.time = time
        self._reply = Reply(reply)

    def clock(self) -> datetime:
        return self.time

    async def prepare(self, report: Reporter) -> ModelInfo:
        return self.info

    async def complete(self, request: Request, report: Reporter) -> Reply:
        return self._reply

    async def close(self) -> None: ...


def repeatable_agent(
    workspace: Workspace, settings: Settings, seed: int, models: ModelPair, tools: ToolSet
) -> Agent:
    """It has a fixed seed, and waits for embeddings however long they take."""
    folder, rng = workspace.path, Random(seed)
    agent = Agent(workspace, settings, folder=folder, rng=rng, _models=models, _tool_set=tools)
    agent.workspace.embeddings.timeout = None
    return agent
