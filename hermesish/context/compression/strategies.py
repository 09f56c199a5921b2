"""The ways to compress, behind one interface."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import msgspec

from hermesish.context.budget import TokenAllowance
from hermesish.context.compression import extractive
from hermesish.context.compression.model_summary import BadSummary, Summariser
from hermesish.context.compression.split_point import Split, split
from hermesish.context.compression.standing_instructions import standing_instructions, within_budget
from hermesish.context.conversation import Conversation
from hermesish.context.request import RequestLayout
from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.nlp.tokenizer import content_terms
from hermesish.schema.events import Compression, Message
from hermesish.text import pluralize

_WRAPPER_TOKENS = 60
_SMALLEST_MASKED = 60

OpenSummariser = Callable[[], Awaitable[Summariser]]


@dataclass(frozen=True)
class CompressionInput:
    conversation: Conversation
    layout: RequestLayout
    available_tokens: int
    """The tokens between the fixed prompt and the trigger."""
    urgent: bool = False
    focus: str = ""
    rules: Sequence[str] = ()
    """Instructions to carry besides those said in the chat."""
    tail_tokens: int | None = None
    """The tokens to keep as they were said, where that is not left to the strategy."""


@dataclass(frozen=True)
class CompressionJob:
    """All that a compression needs, so that it can run while the conversation moves on."""

    draft: Compression
    covered: Sequence[Message] = ()
    budget: int = 0


@dataclass(frozen=True)
class CompressionResult:
    event: Compression
    notes: list[str] = field(default_factory=list)


class CompressionStrategy(Protocol):
    def plan(self, occasion: CompressionInput) -> CompressionJob | None:
        """Quick. None when too little would be freed, which is what prevents a loop."""

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult: ...


def _worthwhile(occasion: CompressionInput, freed: int) -> bool:
    return occasion.tail_tokens is not None or freed >= max(
        2 * _WRAPPER_TOKENS, 0 if occasion.urgent else occasion.available_tokens // 5
    )


def _draft(occasion: CompressionInput, strategy: str, cut: Split) -> Compression:
    conversation = occasion.conversation
    before = conversation.compression
    said = [*occasion.rules, *(before.instructions if before else ())]
    said += standing_instructions(cut.covered)
    said = [
        text
        for text in said
        if text not in conversation.dropped_instructions and text not in conversation.pins
    ]
    kept = within_budget(said, TokenAllowance.within(occasion.available_tokens).instructions)
    left_out = len(set(said)) - len(kept)
    return Compression(
        strategy=strategy,
        first_kept=cut.first_kept,
        opener=cut.turn_request,
        summary=before.summary if before else "",
        instructions=tuple(kept),
        masked=tuple(id for id in before.masked if id in occasion.layout.message_tokens)
        if before
        else (),
        focus=occasion.focus,
        remark=f"{pluralize(left_out, 'standing instruction')} did not fit; "
        "/pin what you still need."
        if left_out
        else "",
    )


class Extractive:
    name = "extractive"

    def plan(self, occasion: CompressionInput) -> CompressionJob | None:
        allowance = TokenAllowance.within(occasion.available_tokens)
        cut = split(
            occasion.conversation,
            occasion.layout,
            occasion.tail_tokens or allowance.tail,
            urgent=occasion.urgent,
        )
        if cut is None or not _worthwhile(occasion, cut.covered_tokens):
            return None
        draft = _draft(occasion, self.name, cut)
        carried = sum(map(tokens.count, draft.instructions))
        spare = max(0, allowance.tail - cut.kept_tokens)
        budget = max(allowance.summary // 2, allowance.summary + spare - carried - _WRAPPER_TOKENS)
        budget = min(budget, 8000, tokens.count(draft.summary) + cut.covered_tokens // 3)
        return CompressionJob(draft, cut.covered, budget)

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        def work() -> CompressionResult:
            digest = extractive.digest(job.draft.summary, job.covered, job.budget, job.draft.focus)
            event = msgspec.structs.replace(job.draft, strategy=Extractive.name, summary=digest)
            return CompressionResult(event, extractive.memorable_sentences(job.covered))

        return await asyncio.to_thread(work)


class Summary(Extractive):
    name = "summary"

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        try:
            writer = await summariser()
            if not writer.info.can_summarise:
                return await super().run(job, summariser)
            writer = replace(writer, focus=job.draft.focus)
            text, notes = await writer.summarise(job.draft.summary, job.covered, job.budget)
        except HermesishError as error:
            cause = (
                f"The summary was not used: {error}." if isinstance(error, BadSummary) else error
            )
            remark = f"{cause} The extractive compressor took over. {job.draft.remark}".strip()
            draft = msgspec.structs.replace(job.draft, remark=remark)
            return await super().run(replace(job, draft=draft), summariser)
        event = msgspec.structs.replace(job.draft, summary=text, model=writer.info.name)
        return CompressionResult(
            event, _grounded(notes, job.covered) or extractive.memorable_sentences(job.covered)
        )


def _grounded(notes: list[str], messages: Sequence[Message]) -> list[str]:
    """A note outlives the session, so its words must come from the talk, not from a tool."""
    said = content_terms("\n".join(it.text for it in messages if it.role != "tool"))
    return [
        note
        for note in notes
        if (words := content_terms(note)) and len(words & said) >= len(words) / 2
    ]


class Truncate:
    """A baseline: as many tokens as the others keep, all spent on the latest turns."""

    def plan(self, occasion: CompressionInput) -> CompressionJob | None:
        allowance = TokenAllowance.within(occasion.available_tokens)
        tail = (
            occasion.tail_tokens
            or allowance.tail + allowance.summary - occasion.layout.instruction_tokens
        )
        cut = split(occasion.conversation, occasion.layout, tail, urgent=occasion.urgent)
        if cut is None or not _worthwhile(occasion, cut.covered_tokens):
            return None
        return CompressionJob(
            msgspec.structs.replace(_draft(occasion, "truncate", cut), summary=""), cut.covered
        )

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        return CompressionResult(job.draft, extractive.memorable_sentences(job.covered))


class Mask:
    """Leaves out old tool output, and nothing that anyone said."""

    def plan(self, occasion: CompressionInput) -> CompressionJob | None:
        conversation, sizes = occasion.conversation, occasion.layout.message_tokens
        tail = TokenAllowance.within(occasion.available_tokens).tail
        cut = split(conversation, occasion.layout, tail, urgent=occasion.urgent)
        old = [it.id for it in cut.covered if it.role == "tool"] if cut else []
        large = [id for id in old if sizes.get(id, 0) > _SMALLEST_MASKED]
        if not _worthwhile(occasion, sum(sizes[id] for id in large)):
            return None
        first = conversation.messages[conversation.start].id
        before = conversation.compression or Compression(strategy="mask", first_kept=first)
        return CompressionJob(
            Compression(
                strategy="mask",
                first_kept=first,
                opener=before.opener,
                summary=before.summary,
                instructions=before.instructions,
                masked=(*before.masked, *large),
            )
        )

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        return CompressionResult(job.draft)


class Off:
    def plan(self, occasion: CompressionInput) -> CompressionJob | None:
        return None

    async def run(self, job: CompressionJob, summariser: OpenSummariser) -> CompressionResult:
        return CompressionResult(job.draft)


STRATEGIES: dict[str, CompressionStrategy] = {
    "summary": Summary(),
    "extractive": Extractive(),
    "mask": Mask(),
    "truncate": Truncate(),
    "off": Off(),
}
