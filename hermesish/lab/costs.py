"""What model calls cost: estimates before an experiment, and a meter during a replay."""

from datetime import datetime, timedelta
from itertools import takewhile

from hermesish.config import ModelSettings, Settings
from hermesish.errors import UsageError, did_you_mean
from hermesish.llm import model_table, tokens
from hermesish.llm.http_client import is_free
from hermesish.llm.types import Request
from hermesish.schema.events import Usage

DEFAULT_PRICING_MODEL = "anthropic/claude-sonnet-5-5"
CACHE_LIFETIME = timedelta(minutes=5)
_MIN_CACHED_TOKENS = 1024


def pricing_model(name: str | None, settings: Settings) -> str:
    """The model whose list prices are used for cost estimates."""
    if model_table.table_row(name or settings.model.name).get("input_cost_per_token"):
        return name or settings.model.name
    if name:
        hint = did_you_mean(name, model_table.model_names())
        raise UsageError(f"No prices are known for {name}.{hint}")
    return DEFAULT_PRICING_MODEL


def format_cost(dollars: float) -> str:
    return f"${dollars:,.{2 if dollars >= 1 else 3 if dollars >= 0.01 else 4}f}"


def estimate(purpose: str, model: ModelSettings, sent: int, written: int) -> str | None:
    """A sentence on what these tokens will cost, or None if the model is free."""
    if is_free(model):
        return None
    # Priced per token, or a large total would be charged at the rate for long requests.
    rates = [model_table.cost(model.name, usage) for usage in (Usage(1, 0), Usage(0, 1))]
    cost = (rates[0] or 0) * sent + (rates[1] or 0) * written
    price = "at a price that is not known" if None in rates else f"about ${max(cost, 0.01):.2f}"
    return f"{purpose} by {model.name}: some {sent + written:,} tokens, {price}."


class CostMeter:
    """Adds up the cost of requests, with and without prompt caching."""

    def __init__(self, pricing_model: str) -> None:
        self.request_sizes: list[int] = []
        self.cost = self.cached_cost = 0.0
        self._model = pricing_model
        prices = model_table.table_row(pricing_model)
        self._min_cached = prices.get("prompt_cache_min_tokens", _MIN_CACHED_TOKENS)
        self._previous: tuple[Request, datetime] | None = None

    def add(self, request: Request, output: int, time: datetime) -> None:
        size = tokens.count_request(request)
        cached = self._cached_tokens(request, time)
        written = size - cached if size >= self._min_cached else 0
        self.request_sizes.append(size)
        self.cost += model_table.cost(self._model, Usage(size, output)) or 0
        self.cached_cost += model_table.cost(self._model, Usage(size, output, cached, written)) or 0
        self._previous = (request, time)

    def _cached_tokens(self, request: Request, time: datetime) -> int:
        if self._previous is None or time - self._previous[1] > CACHE_LIFETIME:
            return 0
        pairs = zip(request.messages, self._previous[0].messages, strict=False)
        same = [message for message, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        size = tokens.count_request(Request(same, request.tools))
        return size if size >= self._min_cached else 0
