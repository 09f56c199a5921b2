"""Calls on the summary model that nobody waits for, within a daily budget."""

from dataclasses import dataclass

from hermesish.entries import Spend
from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.llm.calls import call, priced
from hermesish.llm.types import Model, ModelInfo, Reply, Request
from hermesish.workspace import Workspace

BATCH_TURNS = 10


@dataclass
class Done:
    sessions: int = 0
    memories: int = 0
    changes: int = 0
    expired: int = 0
    cost: float = 0
    stopped: str = ""
    """Why some of the work is still waiting."""


class OverBudget(HermesishError):
    pass


class Unfit(HermesishError):
    pass


@dataclass
class Background:
    workspace: Workspace
    model: Model
    info: ModelInfo
    cost: float = 0

    async def ask(self, purpose: str, request: Request) -> Reply:
        memory, settings = self.workspace.long_term, self.workspace.settings.memory
        today = spent_today(self.workspace)
        used = sum(it.usage.input_tokens + it.usage.output_tokens for it in today)
        over_in_tokens = used + tokens.count_request(request) > settings.daily_tokens
        if len(today) >= settings.daily_calls or over_in_tokens:
            key = "daily_tokens" if over_in_tokens else "daily_calls"
            raise OverBudget(
                f"Background work has reached today's budget, and goes on tomorrow. "
                f"memory.{key} raises it."
            )
        reply = await call(self.model, request, lambda _: None)
        usage = priced(self.info, request, reply)
        self.cost += usage.cost or 0
        memory.journal.append(Spend(purpose=purpose, model=self.info.name, usage=usage))
        return reply


def spent_today(workspace: Workspace) -> list[Spend]:
    midnight = workspace.clock().replace(hour=0, minute=0, second=0, microsecond=0)
    entries = workspace.long_term.ledger.entries
    return [it for it in entries if isinstance(it, Spend) and it.moment >= midnight]
