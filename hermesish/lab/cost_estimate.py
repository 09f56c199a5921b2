"""Estimates what an experiment's model calls will cost, before any is made."""

from dataclasses import dataclass

from hermesish.config import ModelSettings
from hermesish.llm import model_table
from hermesish.llm.http_client import is_free
from hermesish.schema.events import Usage


@dataclass(frozen=True)
class PlannedCalls:
    purpose: str
    model: ModelSettings
    input_tokens: int
    output_tokens: int

    @property
    def is_paid(self) -> bool:
        return not is_free(self.model)

    def describe(self) -> str:
        # Priced per token, or a large total would be charged at the rate for long requests.
        rates = [model_table.cost(self.model.name, usage) for usage in (Usage(1, 0), Usage(0, 1))]
        cost = (rates[0] or 0) * self.input_tokens + (rates[1] or 0) * self.output_tokens
        price = "at a price that is not known" if None in rates else f"about ${max(cost, 0.01):.2f}"
        total = self.input_tokens + self.output_tokens
        return f"{self.purpose} by {self.model.name}: some {total:,} tokens, {price}."
