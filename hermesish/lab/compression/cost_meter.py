"""What a replay's requests would cost, with and without prompt caching."""

from datetime import datetime, timedelta
from itertools import takewhile

from hermesish.llm import model_table, tokens
from hermesish.llm.types import Request
from hermesish.schema.events import Usage

CACHE_LIFETIME = timedelta(minutes=5)
_SHORTEST_CACHED = 1024


class Meter:
    def __init__(self, prices: str) -> None:
        self.sizes: list[int] = []
        self.cost = self.cached_cost = 0.0
        self._prices = prices
        self._shortest = model_table.table_row(prices).get(
            "prompt_cache_min_tokens", _SHORTEST_CACHED
        )
        self._last: tuple[Request, datetime] | None = None

    def add(self, request: Request, output: int, time: datetime) -> None:
        size = tokens.count_request(request)
        cached = self._shared_prefix(request, time)
        written = size - cached if size >= self._shortest else 0
        self.sizes.append(size)
        self.cost += model_table.cost(self._prices, Usage(size, output)) or 0
        self.cached_cost += (
            model_table.cost(self._prices, Usage(size, output, cached, written)) or 0
        )
        self._last = (request, time)

    def _shared_prefix(self, request: Request, time: datetime) -> int:
        if self._last is None or time - self._last[1] > CACHE_LIFETIME:
            return 0
        pairs = zip(request.messages, self._last[0].messages, strict=False)
        same = [message for message, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        size = tokens.count_request(Request(same, request.tools))
        return size if size >= self._shortest else 0
