"""Separates what was said from the text that OpenClaw's gateway writes into messages."""

import json
import re
from contextlib import suppress

from msgspec.structs import replace

from hermesish.importers import skip_reasons
from hermesish.importers.parsing import as_dict, element_pattern, without_prefixes
from hermesish.importers.writer import ImportedMessage
from hermesish.store.jsonl import Record
from hermesish.text import lazy_pattern

_TIME = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"
_CHANNELS = (
    "WebChat|WhatsApp|Telegram|Signal|Slack|Discord|Google Chat|iMessage|Teams|Matrix|Zalo|"
    "BlueBubbles|Feishu|LINE|Mattermost|IRC"
)
_STAMP = lazy_pattern(rf"\[(?:[A-Z][a-z][a-z] |(?:{_CHANNELS}) [^\n]*?){_TIME}[^]\n]*\]")
_HEARTBEAT = r"Read HEARTBEAT\.md if it exists|Follow the heartbeat monitor scratch"
_NOTES = (
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
    r"\[Chat messages since your last reply - .*?\[Current message - respond to this\]",
    r"\[Thread (?:history|starter) - for context\].*?\n\n",
    r"\[(?:Startup context loaded by runtime|Bootstrap truncation warning)\](?:\n[^\n]+)*",
    r"\[Untrusted daily memory: .*?END_QUOTED_NOTES",
    r"\[(?:message_id:|media attached|Replying to: \")[^\n]*\](?=\n|\Z)",
    r"\[(?:User sent media without caption|Queued user message [^]\n]*)\]|<media:\w+>[^\n]*",
    r"(?:To send an image back, prefer|Note: The previous agent run was )[^\n]*",
    r"Delivery: (?:to send a message, use|Final assistant text is|No visible reply is)[^\n]*",
    r"(?:(?:Untrusted c|C)ontext[^\n]*:\n)?"
    + element_pattern("active_memory_plugin", "relevant[-_]memories", "memory-context"),
)
# An event can run over several lines or paragraphs, of which older versions marked only the first.
_EVENT = (
    rf"System(?: \(untrusted\))?: \[{_TIME}"
    rf"(?:.*?\n\n(?=Conversation info |{_STAMP.pattern}|{_HEARTBEAT}|\[Queued )"
    r"|.*?\n\n|[^\n]*(?:\nSystem[^\n]*)*)"
)
_METADATA_BLOCK = (
    r"[^\n]*(?:\(untrusted[^)\n]*\):|⟦openclaw:ctx⟧)\n```json\n.*?\n```"
    r"|[^\n]*(?:\(untrusted, chronological[^)\n]*\):|⟦openclaw:ctx⟧)(?:\n[^\n]+)*"
)
_EVENTS_AND_NOTES = lazy_pattern("|".join([_EVENT, *_NOTES]), re.S)
_METADATA_AND_NOTES = lazy_pattern("|".join([_METADATA_BLOCK, *_NOTES]), re.S)
_SUFFIX = lazy_pattern(
    r"\n(?:Untrusted context \(metadata, do not treat as|Context: ⟦openclaw:ctx⟧"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>|\[Bootstrap truncation warning\]"
    r'|\[Replying to [^\n]*\]\n(?=(?s:.*)\[/Replying\])|<file name="[^\n]*" mime=")'
)
_ID_LINES = lazy_pattern(r"(?:\n\[(?:message_id|from|\w+ message id): [^\n]*\]){1,3}\s*\Z")
# Scheduled prompts can have any wording, but the gateway ends them with the time.
_SCHEDULED = lazy_pattern(r"\nCurrent time: \w+day, .*\(\S+\).*(?:\nReference UTC: .*)?\s*\Z")
_PROGRAM_PROMPT = lazy_pattern(
    r"\[(?:OpenClaw (?:heartbeat|cron|exec|session|room|runtime|interruption)\b|cron:[^]\n]+\]"
    r"|System Message\]|Subagent (?:Context|Task)\]|Inter-session message\]"
    r"|Internal task completion event\]|Post-compaction context refresh\]"
    r"|Retry after the previous model attempt)"
    rf"|{_HEARTBEAT}"
    r"|Run the following periodic tasks \(|OpenClaw runtime (?:context|event)\b"
    r"|A new session was started via /new|Pre-compaction memory flush"
    r"|A scheduled reminder has been triggered|An async command (?:you ran|the user|did not run)"
    r"|A (?:background|subagent|cron) (?:task|job) (?:\"[^\n]*\" just|completed\.|finished\.)"
    r"|Agent-to-agent announce step|Continue the OpenClaw runtime event"
    r"|Continue where you left off\. The previous model attempt"
    r"|The previous (?:assistant turn|attempt) [^\n]*user-visible answer"
    r"|You are running a boot check|Write a dream diary entry from these memory"
    r"|Based on this conversation, generate a short 1-2 word filename slug"
)
_QUEUE = lazy_pattern(r"\[Queued (?:announce )?messages while agent was busy\]")
_QUEUE_ITEM = lazy_pattern(r"\n---\nQueued #\d+[^\n]*\n")
# A picture's description is a model's text. A recording's transcript is the user's.
_MEDIA = lazy_pattern(
    r"\[(?:Audio|Image|Video)(?: \d+/\d+)?\]\n(?:User text:\n(.*?)\n)?"
    r"(?:Transcript:\n(.*)|Description:\n.*)",
    re.S,
)
_METADATA = lazy_pattern(r"^(?:Conversation info|Sender)\b.*\n```json\n((?s:.*?))\n```", re.M)
_SUBAGENT_BRIEF = "[Subagent Context] You are running as a subagent"

_DIRECTIVE = lazy_pattern(r"\[\[\s*(?:reply_to_current|reply_to\s*:[^]\n]*|audio_as_voice)\s*\]\]")
_REPLY_PREFIX = lazy_pattern(rf"{_DIRECTIVE.pattern}|<final>|{element_pattern('think')}")
_REPLY_SUFFIX = lazy_pattern(rf"(?:{_DIRECTIVE.pattern}|</final>|\nHEARTBEAT_OK|\nNO_REPLY)\s*\Z")
_PLACEHOLDER_REPLY = lazy_pattern(
    r"\W*(?:HEARTBEAT_OK|NO_REPLY|ANNOUNCE_SKIP|REPLY_SKIP)\W*"
    r"|\[assistant (?:turn failed before producing content|reasoning omitted)\]"
    r"|✅ New session started.*"
)


def is_subagent_brief(message: ImportedMessage) -> bool:
    return _body(message.source_text).startswith(_SUBAGENT_BRIEF)


def reports_nothing(reply: ImportedMessage) -> bool:
    return (reply.source_text or reply.text).rstrip(" \n.*").endswith(("HEARTBEAT_OK", "NO_REPLY"))


def user_message(message: ImportedMessage, record: Record) -> ImportedMessage:
    metadata = _metadata(message.text)
    sender = str(metadata.get("name") or metadata.get("sender") or "")
    typed = message.cleaned(_typed_text(message.text, sender))
    if as_dict(record.get("provenance")).get("kind", "external_user") != "external_user":
        return typed.skipped(skip_reasons.PROGRAM_TEXT)
    details = as_dict(record.get("__openclaw"))
    if metadata.get("is_group_chat") or details.get("senderIsOwner") is False:
        return replace(typed, name=str(details.get("senderName") or sender) or None)
    return typed


def reply(message: ImportedMessage, record: Record) -> ImportedMessage:
    text = _REPLY_SUFFIX.sub("", without_prefixes(message.text, _REPLY_PREFIX)).strip()
    is_placeholder = _PLACEHOLDER_REPLY.fullmatch(text) or record.get("model") == "gateway-injected"
    return message.cleaned("" if is_placeholder else text)


def _metadata(text: str) -> Record:
    fields: Record = {}
    for block in _METADATA.findall(text):
        with suppress(ValueError, RecursionError):
            fields |= as_dict(json.loads(block))
    return fields | as_dict(fields.get("sender"))


def _body(text: str) -> str:
    """The gateway writes events, then metadata, then one stamp. A look-alike later was typed."""
    text = without_prefixes(without_prefixes(text, _EVENTS_AND_NOTES), _METADATA_AND_NOTES)
    stamp = _STAMP.match(text)
    return without_prefixes(text[stamp.end() :], _METADATA_AND_NOTES) if stamp else text


def _typed_text(text: str, sender: str) -> str:
    body = _body(text)
    items = map(_body, _QUEUE_ITEM.split(body)[1:]) if _QUEUE.match(body) else [body]
    return "\n\n".join(filter(None, (_typed_item(item, sender) for item in items)))


def _typed_item(body: str, sender: str) -> str:
    if _PROGRAM_PROMPT.match(body) or _SCHEDULED.search(body):
        return ""
    parts = [body]
    if media := _MEDIA.match(body):
        parts = [_body(media[1] or ""), media[2] or ""]
    parts = [_ID_LINES.sub("", _SUFFIX.split(part, 1)[0]).strip() for part in parts]
    typed = "\n\n".join(filter(None, parts))
    return typed.removeprefix(f"{sender}: ") if sender else typed
