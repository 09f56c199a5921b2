"""The ways to compress, behind one interface."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hermesish.context.budget import TokenAllowance
from hermesish.context.compression import extractive, summary_edits
from hermesish.context.compression.ledger import build_ledger, without_repeats
from hermesish.context.compression.model_summary import BadSummary, Summariser
from hermesish.context.compression.split_point import Split, split
from hermesish.context.compression.standing_instructions import (
    is_instruction,
    standing_instructions,
    within_budget,
)
from hermesish.context.conversation import Conversation
from hermesish.context.ledger_text import ledger_text
from hermesish.context.request import RequestLayout, full_text
from hermesish.errors import HermesishError, UsageError
from hermesish.llm import tokens
from hermesish.nlp.tokenizer import content_terms
from hermesish.schema.events import Compression, LedgerEntry, Message
from hermesish.text import mask_secrets, pluralize, replace_surrogates

_WRAPPER_TOKENS = 60
_MIN_MASKED_TOKENS = 60

OpenSummariser = Callable[[], Awaitable[Summariser]]


class CompressionInput(Struct, frozen=True):
    conversation: Conversation
    layout: RequestLayout
    available_tokens: int
    """The tokens between the fixed prompt and the compression threshold."""
    urgent: bool = False
    """Accept a small saving, and split inside a long last turn if need be."""
    focus: str = ""
    rules: Sequence[str] = ()
    """Instructions to carry besides those said in the chat."""
    tail_tokens: int | None = None
    """How many of the latest tokens to keep verbatim. None leaves it to the strategy."""

    def split(self, tail: int) -> Split | None:
        return split(self.conversation, self.layout, tail, urgent=self.urgent)


class CompressionJob(Struct, frozen=True):
    """All that a compression needs, so that it can run while the conversation moves on."""

    draft: Compression
    covered: Sequence[Message] = ()
    """The messages that the summary replaces."""
    budget: int = 0
    """The most tokens that the summary may take."""
    make_ledger: Callable[[], tuple[LedgerEntry, ...]] = tuple
    """Too slow for `plan`, as it reads the whole conversation."""


class CompressionResult(Struct, frozen=True):
    event: Compression
    notes: list[str]


def _result(job: CompressionJob, notes: Sequence[str] = (), /, **changes: str) -> CompressionResult:
    notes = list(notes) or extractive.memorable_sentences(job.covered)
    return CompressionResult(msgspec.structs.replace(job.draft, **changes), notes)


class CompressionStrategy:
    """The base class never compresses."""

    def plan(self, state: CompressionInput) -> CompressionJob | None:
        """Must be quick. None when too little would be freed, which prevents a loop."""
        return None

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        return _result(job)


def _frees_enough(state: CompressionInput, freed: int) -> bool:
    needed = max(2 * _WRAPPER_TOKENS, 0 if state.urgent else state.available_tokens // 5)
    return state.tail_tokens is not None or freed >= needed


def _draft(state: CompressionInput, strategy: str, cut: Split) -> Compression:
    conversation = state.conversation
    before = conversation.compression
    said = standing_instructions(
        cut.covered, [*state.rules, *(before.instructions if before else ())]
    )
    excluded = {*conversation.dropped_instructions, *conversation.pins}
    said = [text for text in said if text not in excluded]
    kept = within_budget(said, TokenAllowance.within(state.available_tokens).instructions)
    left_out = sum(map(is_instruction, set(said) - set(kept)))
    remark = f"{pluralize(left_out, 'standing instruction')} did not fit; /pin what you still need."
    masked = before.masked if before else ()
    return Compression(
        strategy=strategy,
        first_kept=cut.first_kept,
        opener=cut.turn_request,
        summary=before.summary if before else "",
        instructions=tuple(kept),
        masked=tuple(id for id in masked if id in state.layout.message_tokens),
        focus=state.focus,
        remark=remark if left_out else "",
        user_lines=before.user_lines if before else (),
    )


def _with_bulky_output_masked(
    state: CompressionInput, draft: Compression, excess: int
) -> Compression:
    """A last turn is kept whatever its size, but not all the output that the model has answered."""
    conversation, masked = state.conversation, list(draft.masked)
    last_reply = conversation.last("assistant")
    start = conversation.position(draft.first_kept)
    end = conversation.position(last_reply.id) if last_reply else 0
    for message in conversation.messages[start:end]:
        size = state.layout.message_tokens.get(message.id, 0)
        if excess > 0 and message.role == "tool" and size > _MIN_MASKED_TOKENS:
            masked.append(message.id)
            excess -= size
    return msgspec.structs.replace(draft, masked=tuple(masked))


def _plan_ledger(
    state: CompressionInput, draft: Compression, budget: int
) -> Callable[[], tuple[LedgerEntry, ...]]:
    conversation = state.conversation
    kept = conversation.messages[conversation.position(draft.first_kept) :]
    in_view = {draft.opener or "", *(message.id for message in kept)}.difference(draft.masked)
    excluded = {*conversation.dropped_instructions, *conversation.pins, *draft.instructions}
    is_removed = summary_edits.removed_by_user(conversation)

    def is_left_out(entry: LedgerEntry) -> bool:
        return entry.text in excluded or is_removed(entry)

    messages = conversation.since_clear()
    return partial(build_ledger, messages, budget, is_left_out, frozenset(in_view))


class Extractive(CompressionStrategy):
    name = "extractive"

    def plan(self, state: CompressionInput) -> CompressionJob | None:
        is_digest = self.name == "extractive"
        divide = TokenAllowance.for_digest if is_digest else TokenAllowance.within
        allowance = divide(state.available_tokens)
        cut = state.split(state.tail_tokens or allowance.tail)
        if cut is None or not _frees_enough(state, cut.covered_tokens):
            return None
        draft = _draft(state, self.name, cut)
        draft = _with_bulky_output_masked(
            state, draft, cut.kept_tokens - state.available_tokens * 2 // 5
        )
        carried = sum(map(tokens.count, draft.instructions))
        spare = allowance.tail - cut.kept_tokens
        budget = max(allowance.summary // 2, allowance.summary + spare - carried - _WRAPPER_TOKENS)
        budget = min(budget, 8000, tokens.count(draft.summary) + cut.covered_tokens // 3)
        ledger_budget = min(allowance.ledger, state.layout.ledger_tokens + cut.covered_tokens // 3)
        return CompressionJob(draft, cut.covered, budget, _plan_ledger(state, draft, ledger_budget))

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        """The ledger and the user's own lines come first, and the summary gets the rest."""
        ledger = await asyncio.to_thread(job.make_ledger)
        budget = max(job.budget // 2, job.budget - tokens.count(ledger_text(ledger)))
        user_lines = summary_edits.lines_within(job.draft.user_lines, budget * 2 // 3)
        budget -= tokens.count(summary_edits.with_user_lines("", user_lines))
        draft = msgspec.structs.replace(job.draft, user_lines=user_lines)
        result = await self.summarise(replace(job, draft=draft, budget=budget), summariser)
        summary = summary_edits.with_user_lines(result.event.summary, user_lines)
        ledger = without_repeats(ledger, summary)
        event = msgspec.structs.replace(result.event, summary=summary, ledger=ledger)
        return replace(result, event=event)

    async def summarise(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        return await _summarise_extractively(job)


class Summary(Extractive):
    name = "summary"

    async def summarise(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        try:
            writer = await summariser()
            if not writer.info.can_summarise:
                return await _summarise_extractively(job)
            writer = replace(writer, focus=job.draft.focus)
            text, notes = await writer.summarise(job.draft.summary, job.covered, job.budget)
        except BadSummary as error:
            return await _fall_back(job, f"The summary was not used: {error}.")
        except HermesishError as error:
            return await _fall_back(job, error)
        notes = _supported_notes(notes, job.covered)
        return _result(job, notes, summary=text, model=writer.info.name)


class FunctionStrategy(Extractive):
    """A plugin's strategy: the function writes the summary."""

    def __init__(self, name: str, function: Callable[..., Awaitable[object]]) -> None:
        self.name = name
        self._function = function

    async def summarise(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        messages = [
            {"role": message.role, "text": mask_secrets(full_text(message)), "time": message.time}
            for message in job.covered
        ]
        try:
            text = await self._function(messages, job.draft.summary, job.budget)
        except HermesishError as error:
            return await _fall_back(job, error)
        if not isinstance(text, str) or not text.strip():
            return await _fall_back(job, f"The strategy {self.name} returned no text.")
        return _result(job, summary=tokens.head(replace_surrogates(text), job.budget))


async def _summarise_extractively(job: CompressionJob, **changes: str) -> CompressionResult:
    previous = summary_edits.without_user_lines(job.draft.summary, job.draft.user_lines)
    focus = job.draft.focus
    text = await asyncio.to_thread(extractive.digest, previous, job.covered, job.budget, focus)
    return await asyncio.to_thread(_result, job, (), strategy="extractive", summary=text, **changes)


async def _fall_back(job: CompressionJob, cause: object) -> CompressionResult:
    remark = f"{cause} The extractive compressor took over. {job.draft.remark}"
    return await _summarise_extractively(job, remark=remark.strip())


def _supported_notes(notes: list[str], messages: Sequence[Message]) -> list[str]:
    """A note outlives the session, so its words must come from the chat, not from a tool."""
    said = content_terms("\n".join(message.text for message in messages if message.role != "tool"))
    terms = {note: content_terms(note) for note in notes}
    return [note for note, words in terms.items() if 0 < len(words) <= 2 * len(words & said)]


class Truncate(CompressionStrategy):
    """A baseline: as many tokens as `extractive` keeps, all spent on the latest turns."""

    def plan(self, state: CompressionInput) -> CompressionJob | None:
        allowance = TokenAllowance.for_digest(state.available_tokens)
        tail = allowance.tail + allowance.summary - state.layout.instruction_tokens
        cut = state.split(state.tail_tokens or tail)
        if cut is None or not _frees_enough(state, cut.covered_tokens):
            return None
        draft = msgspec.structs.replace(_draft(state, "truncate", cut), summary="", user_lines=())
        return CompressionJob(draft, cut.covered)


class Mask(CompressionStrategy):
    """Leaves out old tool output, and nothing that anyone said."""

    def plan(self, state: CompressionInput) -> CompressionJob | None:
        conversation, sizes = state.conversation, state.layout.message_tokens
        cut = state.split(TokenAllowance.within(state.available_tokens).tail)
        old = [message.id for message in cut.covered if message.role == "tool"] if cut else []
        large = [id for id in old if sizes.get(id, 0) > _MIN_MASKED_TOKENS]
        if not _frees_enough(state, sum(sizes[id] for id in large)):
            return None
        first = conversation.messages[conversation.start].id
        before = conversation.compression or Compression("mask", first)
        draft = Compression("mask", first, before.opener, before.summary, before.instructions)
        carried = {"ledger": before.ledger, "user_lines": before.user_lines}
        masked = (*before.masked, *large)
        return CompressionJob(msgspec.structs.replace(draft, masked=masked, **carried))


STRATEGIES: dict[str, CompressionStrategy] = {
    "summary": Summary(),
    "extractive": Extractive(),
    "mask": Mask(),
    "truncate": Truncate(),
    "off": CompressionStrategy(),
}


def check_strategy(name: str) -> None:
    """Loading the settings cannot check this, because it does not load plugins."""
    if name not in STRATEGIES:
        names = ", ".join(STRATEGIES)
        raise UsageError(f"Bad setting: compression.strategy should be one of {names}.")
