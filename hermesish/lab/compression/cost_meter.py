"""What a replay's requests would cost, with and without prompt caching."""

from datetime import datetime, timedelta
from itertools import takewhile

from hermesish.llm import model_table, tokens
from hermesish.llm.types import Request
from hermesish.schema.events import Usage

CACHE_LIFETIME = timedelta(minutes=5)
_MIN_CACHED_TOKENS = 1024


class CostMeter:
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
