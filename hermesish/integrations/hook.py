"""Claude Code's hooks: the profile at the start, recall at each prompt, and a log of the turns."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace

from hermesish.context.recall_lines import format_recalled_hits
from hermesish.errors import UsageError
from hermesish.importers.claude_code import session_name
from hermesish.prompts import prompt
from hermesish.retrieval.request import RECALLABLE
from hermesish.schema.events import Event, Message, Recall, new_id
from hermesish.store.jsonl import Record
from hermesish.store.sessions import SessionBusy
from hermesish.text import mask_secrets, replace_surrogates
from hermesish.workspace import Workspace

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")

_MOST_CHARACTERS = 9500
_WINDOW = 200_000
_RESTING_MESSAGES = 60


def config(command: Sequence[str]) -> str:
    hooks = [{"hooks": [{"type": "command", "command": shlex.join(command), "timeout": 30}]}]
    return json.dumps({"hooks": dict.fromkeys(EVENTS, hooks)}, indent=2, ensure_ascii=False)


def answer(workspace: Workspace, given: Record) -> Record | None:
    event = given.get("hook_event_name")
    if not isinstance(event, str):
        raise UsageError("The hook's input has no hook_event_name. See `hermesish hook --help`.")
    session, context = session_name(str(given.get("session_id") or "unknown")), ""
    said = given.get("prompt" if event == "UserPromptSubmit" else "last_assistant_message")
    said = replace_surrogates(said) if isinstance(said, str) else ""
    if event == "SessionStart":
        context = _profile(workspace)
    elif event == "UserPromptSubmit" and said.strip():
        context = _at_a_prompt(workspace, session, said)
    elif event == "Stop" and said.strip():
        last = next(
            (it for it in reversed(_events(workspace, session)) if isinstance(it, Message)), None
        )
        if not (last and (last.role, last.text.strip()) == ("assistant", said.strip())):
            _log(workspace, session, [Message(role="assistant", text=said, **_stamp(workspace))])
    output = {"hookEventName": event, "additionalContext": context}
    return {"hookSpecificOutput": output} if context else None


def _profile(workspace: Workspace) -> str:
    pins = "\n".join(f"- {kept.stored.text}" for kept in workspace.long_term.pins())
    parts = [prompt("standing-instructions", lines=pins)] if pins else []
    room = (_MOST_CHARACTERS - len("".join(parts))) // 2 - 100
    for name in ("USER.md", "MEMORY.md"):
        text = mask_secrets(workspace.files.read(workspace.path / name))
        if any(line.strip() and not line.startswith("#") for line in text.split("\n")):
            cut = text[:room] + "\n[… the rest does not fit]" * (len(text) > room)
            parts.append(prompt("section-core", name=name, text=cut))
    return "\n\n".join(parts)


def _at_a_prompt(workspace: Workspace, session: str, text: str) -> str:
    earlier = _events(workspace, session)
    message = Message(role="user", text=text, **_stamp(workspace))
    _log(workspace, session, [message])
    if not workspace.settings.recall.enabled:
        return ""
    recalls = (it for it in earlier[-_RESTING_MESSAGES:] if isinstance(it, Recall))
    recall_options = replace(
        workspace.recall_options(),
        recently_recalled=frozenset(hit.id for recall in recalls for hit in recall.hits),
        context_text=_profile(workspace),
    )
    ask = replace(
        workspace.search_request(text),
        excluded_keys=frozenset([message.id, *(it.id for it in earlier)]),
    )
    lines = format_recalled_hits(
        workspace.retriever.recall(ask, RECALLABLE, recall_options), {}, _WINDOW
    )
    if not lines:
        return ""
    _log(workspace, session, [Recall(target=message.id, hits=tuple(lines), **_stamp(workspace))])
    return prompt("recalled-memories", lines="\n".join(f"- {it.line}" for it in lines)).rpartition(
        "\n"
    )[0]


def _events(workspace: Workspace, session: str) -> list[Event]:
    return workspace.logs.read(session) if workspace.logs.path(session).exists() else []


def _stamp(workspace: Workspace) -> Record:
    return {"id": new_id(), "time": workspace.clock().isoformat(timespec="milliseconds")}


def _log(workspace: Workspace, session: str, events: list[Event]) -> None:
    try:
        workspace.logs.append_events(session, events, origin="claude-code")
    except SessionBusy as error:
        workspace.warn(f"{error} `hermesish import claude-code` adds this turn later.")
