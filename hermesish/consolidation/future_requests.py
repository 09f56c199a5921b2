"""Asks a model which future requests each memory should affect, for recall to match against."""

from collections.abc import Sequence

from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.llm.json_schema import TEXT, list_of, object_of, one_of
from hermesish.llm.types import Json
from hermesish.memory.state import MemoryEntry, MemoryState, is_summary
from hermesish.prompts import prompt
from hermesish.schema.journal import BY_ASSISTANT, FutureRequests, MemoriesAdded
from hermesish.text import mask_secrets, one_line, sanitize

MEMORIES_PER_CALL = 8
_REQUESTS_PER_MEMORY = 4
_MAX_ANSWER_TOKENS_PER_MEMORY = 150


def without_future_requests(state: MemoryState) -> list[MemoryEntry]:
    """The current memories that no model has been asked about, the newest first."""
    return [
        memory
        for memory in reversed(state.current())
        if not (memory.has_future_requests or is_summary(memory.stored.namespace))
        and memory.stored.by != BY_ASSISTANT
    ]


async def write_future_requests(
    model: BudgetedModel, memories: Sequence[MemoryEntry], erase_count: int
) -> None:
    """A memory that the model passes over is recorded with none, and not asked about again."""
    numbered = {str(number): memory for number, memory in enumerate(memories, 1)}
    lines = (f"{number}. {one_line(item.stored.text, 300)}" for number, item in numbered.items())
    requests = list_of(TEXT) | _exactly(_REQUESTS_PER_MEMORY, model)
    answer = list_of(object_of(number=one_of(numbered), topic=TEXT, requests=requests))
    items = await model.ask_for_objects(
        "future requests",
        prompt("future-requests", count=_REQUESTS_PER_MEMORY),
        mask_secrets("\n".join(lines)),
        schema=object_of(memories=answer | _exactly(len(memories), model)),
        max_tokens=_MAX_ANSWER_TOKENS_PER_MEMORY * (len(memories) + 1),
        key="number",
    )
    answers = {item["number"].strip(". "): item.get("requests") for item in items}
    written = tuple(
        FutureRequests(memory.id, memory.stored.time, _requests(answers.get(number)))
        for number, memory in numbered.items()
    )
    long_term = model.workspace.long_term
    with long_term.unless_erased_since(erase_count):
        long_term.journal.append(MemoriesAdded(future_requests=written))


def _exactly(count: int, model: BudgetedModel) -> Json:
    """A small model leaves a list empty, or stops after as many items as the example has."""
    return {"minItems": count, "maxItems": count} if model.info.single_slot else {}


def _requests(answer: object) -> tuple[str, ...]:
    values = answer if isinstance(answer, list) else []
    texts = (one_line(sanitize(value), 200) for value in values if isinstance(value, str))
    return tuple(dict.fromkeys(filter(None, texts)))[:_REQUESTS_PER_MEMORY]
