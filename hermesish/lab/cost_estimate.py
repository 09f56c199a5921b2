"""What an experiment's real model calls may cost, before any is made."""

from collections.abc import Sequence

from hermesish.config import ModelSettings
from hermesish.context.budget import TokenAllowance
from hermesish.context.compression.model_summary import MAX_SUMMARY_TOKENS
from hermesish.lab.compression.replay import ANSWERED, Experiment
from hermesish.llm import model_table, tokens
from hermesish.llm.http_client import is_free
from hermesish.schema.events import Usage

_PROMPT_TOKENS, _ANSWER_TOKENS = 400, 200


def paid_calls(
    experiment: Experiment, thresholds: Sequence[float], strategies: Sequence[str]
) -> list[str]:
    """A line for each model that would be paid for."""
    settings, planned = experiment.settings, []
    if "summary" in strategies:
        size = sum(tokens.count(said.text) + 4 for said in experiment.recording.said.values())
        sent = written = 0
        for threshold in thresholds:
            room = max(500, int(experiment.window * threshold))
            summary = min(MAX_SUMMARY_TOKENS, TokenAllowance.within(room).summary)
            calls = 2 * size // room + 1
            sent += size + calls * (summary + _PROMPT_TOKENS)
            written += calls * summary
        planned.append(
            ("Summaries", settings.summary_model or settings.model, Usage(sent, written))
        )
    if experiment.answer_model:
        asked = min(ANSWERED, len(experiment.probes)) * len(strategies)
        sent = int(asked * experiment.window * sum(thresholds))
        planned.append(
            ("Answers", settings.model, Usage(sent, asked * len(thresholds) * _ANSWER_TOKENS))
        )
    return lines(planned)


def lines(planned: Sequence[tuple[str, ModelSettings, Usage]]) -> list[str]:
    return [_line(*plan) for plan in planned if not is_free(plan[1])]


def _line(purpose: str, model: ModelSettings, usage: Usage) -> str:
    # Priced as one token of each kind, because a total is no long context.
    rates = [model_table.cost(model.name, Usage(*unit)) for unit in ((1, 0), (0, 1))]
    cost = (rates[0] or 0) * usage.input_tokens + (rates[1] or 0) * usage.output_tokens
    price = "at a price that is not known" if None in rates else f"about ${max(cost, 0.01):.2f}"
    total = usage.input_tokens + usage.output_tokens
    return f"{purpose} by {model.name}: some {total:,} tokens, {price}."
