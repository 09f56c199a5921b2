"""Background calls to the summary model, limited by a daily budget."""

from msgspec import Struct

from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.llm.calls import complete_with_retries, usage_with_cost
from hermesish.llm.json_answers import find_objects
from hermesish.llm.types import Json, Model, ModelInfo, Request
from hermesish.schema.journal import BackgroundCall
from hermesish.text import mask_secrets
from hermesish.workspace import Workspace


class OverBudget(HermesishError):
    pass


class UnusableAnswer(HermesishError):
    """The model answered, but not with what the job needs."""


class BudgetedModel(Struct):
    workspace: Workspace
    model: Model
    info: ModelInfo
    cost: float = 0

    async def ask_for_objects(
        self, purpose: str, system: str, user: str, *, schema: Json, max_tokens: int, key: str
    ) -> list[Json]:
        """The objects in the model's JSON answer that have `key`. A cut-off answer is refused."""
        system, user = mask_secrets(system), mask_secrets(user)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        request = Request(messages, max_tokens=max_tokens, is_background=True, schema=schema)
        memory, settings = self.workspace.long_term, self.workspace.settings.memory
        today = background_calls_today(self.workspace)
        used = sum(call.usage.input_tokens + call.usage.output_tokens for call in today)
        over_token_limit = used + tokens.count_request(request) > settings.daily_tokens
        if len(today) >= settings.daily_calls or over_token_limit:
            setting = "daily_tokens" if over_token_limit else "daily_calls"
            raise OverBudget(
                f"Background work has reached today's budget, and goes on tomorrow. "
                f"memory.{setting} raises it."
            )
        reply = await complete_with_retries(self.model, request, lambda _: None)
        usage = usage_with_cost(self.info, request, reply)
        self.cost += usage.cost or 0
        memory.journal.append(BackgroundCall(purpose=purpose, model=self.info.name, usage=usage))
        if reply.refused:
            raise UnusableAnswer(f"{self.info.name} declined to answer")
        if reply.hit_length:
            raise UnusableAnswer(f"{self.info.name} reached its length limit")
        if (objects := find_objects(key, reply.text)) is None:
            raise UnusableAnswer(f"{self.info.name} did not answer in JSON")
        return objects


def background_calls_today(workspace: Workspace) -> list[BackgroundCall]:
    midnight = workspace.clock().replace(hour=0, minute=0, second=0, microsecond=0)
    calls = workspace.long_term.entries_of(BackgroundCall)
    return [call for call in calls if call.created_at >= midnight]
