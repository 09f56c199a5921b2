"""The request, as a pure function of the session log."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct, field

from hermesish.context.conversation import Conversation
from hermesish.context.ledger_text import ledger_text
from hermesish.context.recall_lines import OCCASION
from hermesish.context.sent_pictures import user_message
from hermesish.context.signed_thinking import EXPECTED_PREFIX, drop_stale_thinking
from hermesish.llm import tokens
from hermesish.llm.providers.stored_reasoning import without_signature
from hermesish.llm.types import Json, Request
from hermesish.prompts import prompt
from hermesish.schema import events as ev

ReadBlob = Callable[[str], str]
"""Gives the text that has this hash."""

_TIMESTAMP_INTERVAL = timedelta(minutes=10)


class RequestLayout(Struct):
    """A request, and how many o200k tokens each of its parts takes."""

    request: Request
    section_tokens: dict[str, int]
    summary_tokens: int = 0
    instruction_tokens: int = 0
    message_tokens: dict[str, int] = field(default_factory=dict)
    total_tokens: int = 0
    ledger_tokens: int = 0

    @property
    def fixed_tokens(self) -> int:
        return sum(self.section_tokens.values())


def build_request(conversation: Conversation, read_blob: ReadBlob) -> RequestLayout:
    context = conversation.context or ev.ContextSnapshot(model="", window=0)
    layout, profile = _fixed_part(context, read_blob)
    sent = layout.request.messages
    summary = conversation.compression.summary if conversation.compression else ""
    summary = summary and prompt("summary-of-earlier-turns", summary=summary)
    instructions = "\n".join(f"- {text}" for text in conversation.carried_instructions())
    instructions = instructions and prompt("standing-instructions", lines=instructions)
    layout.summary_tokens = tokens.count(summary)
    layout.instruction_tokens = tokens.count(instructions)
    layout.ledger_tokens = tokens.count(ledger := ledger_text(conversation.ledger()))
    preface = "\n\n".join(filter(None, (summary, ledger, instructions)))
    body = list(_messages(conversation, context))
    starts_with_user = not body or body[0][1]["role"] == "user"
    if preface or not starts_with_user:
        sent.append({"role": "user", "content": preface or prompt("conversation-follows")})
        if starts_with_user:
            sent.append(_acknowledgement(context))
    for id, message in body:
        # A very small model repeats its earlier answer unless the changed files come after it.
        position = conversation.position(id) or 0
        if message["role"] == "user" and position >= conversation.current_files_start:
            while profile:
                _append_alternating(sent, profile.pop(0))
        layout.message_tokens[id] = layout.message_tokens.get(id, 0) + tokens.count_message(message)
        _append_alternating(sent, message)
    in_progress = sent[-1]["role"] in ("user", "tool")
    index = 1 if in_progress else len(sent)
    sent[index:index] = profile
    drop_stale_thinking(layout.request)
    layout.total_tokens = tokens.count_request(layout.request)
    return layout


def replay(events: Iterable[ev.Event], read_blob: ReadBlob) -> Iterator[Request]:
    """The request behind each reply in a log."""
    conversation = Conversation()
    for event in events:
        if isinstance(event, ev.Message) and event.role == "assistant":
            yield build_request(conversation, read_blob).request
        conversation.apply(event)


def full_text(message: ev.Message) -> str:
    files = (prompt("attachment", path=file.path, text=file.text) for file in message.attachments)
    return "\n\n".join([*files, message.text]) if message.attachments else message.text


def excerpt(id: str, text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    head = characters * 2 // 3
    ends = {"head": text[:head], "tail": text[len(text) - (characters - head) :]}
    sizes = {"omitted": len(text) - characters, "total": len(text), "offset": head}
    return prompt("message-excerpt", id=id, **ends, **sizes)


def _fixed_part(
    context: ev.ContextSnapshot, read_blob: ReadBlob
) -> tuple[RequestLayout, list[Json]]:
    """The system message and tools; and, for a very small model, the user's files as a turn."""
    system: list[str] = []
    profile: list[str] = []
    sizes = {}
    for section in context.sections:
        text = read_blob(section.hash)
        if section.kind != "prompt" and not context.simple_prompt:
            text = prompt(f"section-{section.kind}", name=section.name, text=text)
        about_the_user = section.kind != "prompt" and section.name != "SOUL.md"
        (profile if context.simple_prompt and about_the_user else system).append(text)
        sizes[section.name] = tokens.count(text)
    messages = [{"role": "system", "content": "\n\n".join(system) or prompt("system-simple")}]
    profile_text = prompt("user-profile-simple", files="\n\n".join(profile))
    turn = [{"role": "user", "content": profile_text}, _acknowledgement(context)] if profile else []
    tools = json.loads(read_blob(context.tools) or "[]") if context.tools else []
    if tools:
        sizes["Tools"] = tokens.count_tools(tools)
    return RequestLayout(Request(messages, tools), sizes), turn


def _acknowledgement(context: ev.ContextSnapshot) -> Json:
    # A very small model would take a one-word reply as the pattern for its own.
    text = prompt("acknowledgement-simple" if context.simple_prompt else "acknowledgement")
    return {"role": "assistant", "content": text}


def _messages(
    conversation: Conversation, context: ev.ContextSnapshot
) -> Iterator[tuple[str, Json]]:
    masked = set(conversation.compression.masked) if conversation.compression else set()
    earlier_pins = conversation.boundaries[-1].pins if conversation.boundaries else frozenset()
    pins = [(at, text) for text, at in conversation.pins.items() if text not in earlier_pins]
    last_stamp: datetime | None = None
    unanswered: list[str] = []
    last_environment = ""
    tool_pictures: list[ev.Picture] = []
    with_reasoning, interrupted = False, prompt("interrupted-tool-call")
    for message in conversation.in_context():
        id, text = message.id, full_text(message)
        if id in masked:
            text = prompt("masked-tool-output", id=id)
        elif id in conversation.excerpts:
            text = excerpt(id, text, conversation.excerpts[id])
        if message.role == "tool":
            if (call_id := _call_id(message.tool_call_id or "", with_reasoning)) in unanswered:
                unanswered.remove(call_id)
                if (fixes := conversation.recalls.get(id)) and fixes.hits and id not in masked:
                    lines = "\n".join(f"- {hit.line}" for hit in fixes.hits)
                    text += "\n\n" + prompt("recalled-fixes", lines=lines)
                yield id, _tool_result(call_id, text)
                tool_pictures += () if id in masked else message.pictures
                if tool_pictures and not unanswered:
                    # Most providers take a picture only from the user.
                    label = prompt("pictures-from-tools")
                    yield id, user_message(label, tool_pictures, vision=context.vision)
                    tool_pictures = []
            continue
        yield from ((id, _tool_result(call, interrupted)) for call in unanswered)
        unanswered, tool_pictures = [], []
        if message.role == "assistant":
            is_current = (conversation.position(id) or 0) >= conversation.valid_reasoning_start
            # Signed reasoning is valid only for the model that wrote it.
            with_reasoning = is_current and message.model == context.model
            reply = _assistant_message(message, text, context, with_reasoning)
            unanswered = [call["id"] for call in reply.get("tool_calls", ())]
            if unanswered or text.strip():
                yield id, reply
            continue
        prefix = []
        if not context.simple_prompt and _needs_timestamp(last_stamp, time := message.created_at):
            last_stamp = time
            prefix.append(f"[{time:%a %Y-%m-%d %H:%M %z}]")
        is_first = not last_environment and conversation.environments
        if context.tools and (is_first or id in conversation.environments):
            environment = conversation.environment_at(id)
            prefix += [environment] if environment not in ("", last_environment) else []
            last_environment = environment
        while pins and pins[0][0] <= (conversation.position(id) or 0):
            prefix.append(prompt("new-pin", text=pins.pop(0)[1]))
        if recalled := recalled_text(conversation, id):
            prefix.append(recalled)
        if message.steering and not context.simple_prompt:
            prefix.append(prompt("steering"))
        sent = user_message(text, message.pictures, vision=context.vision)
        yield id, sent | {"content": "\n".join([*prefix, sent["content"]])}
    yield from ((call, _tool_result(call, interrupted)) for call in unanswered)


def recalled_text(conversation: Conversation, message_id: str) -> str:
    """What is sent before this message of the user's."""
    recall, context = conversation.sent_recall(message_id), conversation.context
    if not (recall and recall.hits):
        return ""
    is_simple = bool(context and context.simple_prompt)
    lines = "\n".join(_recalled_lines(recall.hits, is_simple))
    return prompt("recalled-memories-simple" if is_simple else "recalled-memories", lines=lines)


def _recalled_lines(hits: tuple[ev.RecalledHit, ...], simple_prompt: bool) -> Iterator[str]:
    """A small model overlooks a count inside a record, so the highest is spelt out after it.

    As a statement: such a model would copy an instruction into its reply.
    """
    most_repeated = max(hits, key=lambda hit: hit.times)
    # With other likely occasions listed, the count is not known.
    is_stated = not simple_prompt and all(hit.kind != OCCASION for hit in hits)
    for hit in hits:
        yield f"- {hit.line}"
        if hit is most_repeated and hit.times > 1 and is_stated:
            yield prompt("recalled-repeat-count", times=hit.times)


def _needs_timestamp(last: datetime | None, now: datetime) -> bool:
    return not last or abs(now - last) >= _TIMESTAMP_INTERVAL or now.date() != last.date()


def _tool_result(call: str, text: str) -> Json:
    return {"role": "tool", "tool_call_id": call, "content": text or "(empty)"}


def _assistant_message(
    message: ev.Message, text: str, context: ev.ContextSnapshot, with_reasoning: bool
) -> Json:
    reply: Json = {"role": "assistant", "content": text}
    if with_reasoning:
        reply = message.provider_data | reply
        if message.prefix_hash:
            reply[EXPECTED_PREFIX] = message.prefix_hash
    if message.tool_calls and context.tools:
        reply["tool_calls"] = [
            (call.provider_data if with_reasoning else {})
            | {
                "id": _call_id(call.id, with_reasoning),
                "type": "function",
                "function": {"name": call.name, "arguments": _valid_arguments(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return reply


def _call_id(id: str, with_reasoning: bool) -> str:
    return id if with_reasoning else without_signature(id)


def _valid_arguments(arguments: str) -> str:
    """A provider refuses every later request once a model's broken JSON is in the history."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"


def _append_alternating(sent: list[Json], message: Json) -> None:
    """Many chat templates insist that the user and the assistant take turns."""
    before, role = sent[-1]["role"], message["role"]
    if role == "user" and before in ("user", "tool"):
        sent.append({"role": "assistant", "content": prompt("no-reply")})
    elif role == "assistant" == before:
        joined = "\n\n".join(filter(None, (sent.pop()["content"], message["content"])))
        message = message | {"content": joined}
    sent.append(message)
