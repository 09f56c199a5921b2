"""Calls on the summary model that nobody waits for, within a daily budget."""

from dataclasses import dataclass

from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.llm.calls import complete_with_retries, usage_with_cost
from hermesish.llm.json_answers import find_objects
from hermesish.llm.types import Json, Model, ModelInfo, Reply, Request
from hermesish.schema.journal import BackgroundCall
from hermesish.workspace import Workspace

BATCH_TURNS = 10


@dataclass
class ConsolidationResult:
    sessions: int = 0
    memories: int = 0
    changes: int = 0
    expired: int = 0
    cost: float = 0
    stopped: str = ""
    """Why some of the work is still waiting."""
    postponed: int = 0
    """Jobs whose answers could not be used, and which are tried again next time."""


class OverBudget(HermesishError):
    pass


class ModelUnsuitable(HermesishError):
    pass


class UnusableAnswer(HermesishError):
    """The model answered, but not with what the job needs."""


@dataclass
class BudgetedModel:
    workspace: Workspace
    model: Model
    info: ModelInfo
    cost: float = 0

    async def ask(self, purpose: str, request: Request) -> Reply:
        memory, settings = self.workspace.long_term, self.workspace.settings.memory
        today = background_calls_today(self.workspace)
        used = sum(it.usage.input_tokens + it.usage.output_tokens for it in today)
        over_in_tokens = used + tokens.count_request(request) > settings.daily_tokens
        if len(today) >= settings.daily_calls or over_in_tokens:
            key = "daily_tokens" if over_in_tokens else "daily_calls"
            raise OverBudget(
                f"Background work has reached today's budget, and goes on tomorrow. "
                f"memory.{key} raises it."
            )
        reply = await complete_with_retries(self.model, request, lambda _: None)
        usage = usage_with_cost(self.info, request, reply)
        self.cost += usage.cost or 0
        memory.journal.append(BackgroundCall(purpose=purpose, model=self.info.name, usage=usage))
        return reply

    async def ask_for_objects(self, purpose: str, request: Request, key: str) -> list[Json]:
        """The objects of a JSON answer that have this key. A cut answer may lack any of them."""
        reply = await self.ask(purpose, request)
        if reply.refused:
            raise UnusableAnswer(f"{self.info.name} declined to answer")
        if reply.hit_length:
            raise UnusableAnswer(f"{self.info.name} reached its length limit")
        if (objects := find_objects(key, reply.text)) is None:
            raise UnusableAnswer(f"{self.info.name} did not answer in JSON")
        return objects


def background_calls_today(workspace: Workspace) -> list[BackgroundCall]:
    midnight = workspace.clock().replace(hour=0, minute=0, second=0, microsecond=0)
    entries = workspace.long_term.memory_state.entries
    return [it for it in entries if isinstance(it, BackgroundCall) and it.created_at >= midnight]
