"""Claude Code's hooks: the profile at the start, recall at each prompt, and a log of the turns."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from hermesish.context.recall_lines import recalled_keys
from hermesish.errors import UsageError
from hermesish.importers.claude_code import session_name, typed_text
from hermesish.importers.parsing import folder_in
from hermesish.paths import locate, project_of
from hermesish.prompts import prompt
from hermesish.schema.events import Event, Message, Recall, stamped
from hermesish.store.jsonl import Record
from hermesish.store.sessions import SessionBusy
from hermesish.text import mask_secrets, replace_surrogates
from hermesish.workspace import Workspace

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")

_MAX_CHARACTERS = 9500
_WINDOW = 200_000
_COOLDOWN_EVENTS = 60


def config(command: Sequence[str]) -> str:
    hooks = [{"hooks": [{"type": "command", "command": shlex.join(command), "timeout": 30}]}]
    return json.dumps({"hooks": dict.fromkeys(EVENTS, hooks)}, indent=2, ensure_ascii=False)


def handle_event(workspace: Workspace, payload: Record) -> Record | None:
    event = payload.get("hook_event_name")
    if not isinstance(event, str):
        raise UsageError("The hook's input has no hook_event_name. See `hermesish hook --help`.")
    session, context = session_name(str(payload.get("session_id") or "unknown")), ""
    text = payload.get("prompt" if event == "UserPromptSubmit" else "last_assistant_message")
    text = replace_surrogates(text) if isinstance(text, str) else ""
    folder = folder_in([payload])
    if event == "SessionStart":
        context = _profile(workspace, folder)
    elif event == "UserPromptSubmit" and (typed := typed_text(text)).strip():
        context = _log_and_recall(workspace, session, typed, folder)
    elif event == "Stop" and text.strip():
        messages = [event for event in _events(workspace, session) if isinstance(event, Message)]
        last = messages[-1] if messages else None
        if not (last and (last.role, last.text.strip()) == ("assistant", text.strip())):
            _log(workspace, session, Message(role="assistant", text=text), folder)
    output = {"hookEventName": event, "additionalContext": context}
    return {"hookSpecificOutput": output} if context else None


def _project(folder: str) -> str:
    return locate(folder).project if folder else project_of(None)


def _profile(workspace: Workspace, folder: str) -> str:
    pins = "\n".join(f"- {text}" for text in workspace.pins(_project(folder)).values())
    parts = [prompt("standing-instructions", lines=pins)] if pins else []
    if rules := mask_secrets(workspace.rules.read().text_for(Path(folder or _project(folder)))):
        parts.append(
            prompt("section-core", name="RULES.md", text=_cut(rules, _MAX_CHARACTERS // 3))
        )
    room = (_MAX_CHARACTERS - len("".join(parts))) // 2 - 100
    for name in ("USER.md", "MEMORY.md"):
        text = mask_secrets(workspace.files.read(workspace.path / name))
        if any(line.strip() and not line.startswith("#") for line in text.split("\n")):
            parts.append(prompt("section-core", name=name, text=_cut(text, room)))
    return "\n\n".join(parts)


def _cut(text: str, length: int) -> str:
    return text[:length] + "\n[… the rest does not fit]" * (len(text) > length)


def _log_and_recall(workspace: Workspace, session: str, text: str, folder: str) -> str:
    earlier = _events(workspace, session)
    message = _log(workspace, session, Message(role="user", text=text), folder)
    if not workspace.settings.recall.enabled:
        return ""
    recalls = (event for event in earlier[-_COOLDOWN_EVENTS:] if isinstance(event, Recall))
    _, lines = workspace.recall_for_prompt(
        text,
        window=_WINDOW,
        excluded_ids=frozenset([message.id, *(event.id for event in earlier)]),
        recently_recalled=recalled_keys(hit for recall in recalls for hit in recall.hits),
        context_text=_profile(workspace, folder),
        project=_project(folder),
    )
    if not lines:
        return ""
    _log(workspace, session, Recall(target=message.id, hits=tuple(lines)))
    listed = "\n".join(f"- {hit.line}" for hit in lines)
    return prompt("recalled-memories", lines=listed).rpartition("\n")[0]


def _events(workspace: Workspace, session: str) -> list[Event]:
    return workspace.logs.read(session) if workspace.logs.path(session).exists() else []


def _log(workspace: Workspace, session: str, event: Event, folder: str = "") -> Event:
    event = stamped(event, workspace.clock())
    try:
        workspace.logs.append_events(session, [event], origin="claude-code", folder=folder)
    except SessionBusy as error:
        workspace.warn(f"{error} `hermesish import claude-code` adds this turn later.")
    return event
