"""Which of the user's rules in RULES.md forbids a tool call, now or in the logs."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.permissions.patterns import PATH_SUBJECT_TOOLS, Call, ToolPattern
from hermesish.permissions.shell_syntax import parse_command_line
from hermesish.rules.parsing import Rule
from hermesish.schema.events import Event, FolderChanged, Message, SessionStart, ToolCall
from hermesish.store.sessions import SessionStore

REFUSAL = "forbids this call, so it was not run. Follow the rule, and do not work around it."

_SUBJECT_KEYS = {
    "shell": "command",
    "fetch_url": "url",
    "memory": "target",
    "skill": "name",
    "search_sessions": "query",
    "web_search": "query",
    **dict.fromkeys(PATH_SUBJECT_TOOLS, "path"),
}
_NO_FOLDER = Path("/unrecorded")


def broken_rule(rules: Sequence[Rule], call: Call) -> Rule | None:
    return next((rule for rule in rules if _breaks(call, rule)), None)


def rule_doubt(rules: Sequence[Rule], call: Call) -> str:
    """Why a command that breaks no rule on its face might still do so."""
    patterns = (pattern for rule in rules for pattern in patterns_for(rule, call))
    return next(filter(None, (pattern.doubt(call) for pattern in patterns)), "")


def _breaks(call: Call, rule: Rule) -> bool:
    return any(pattern.forbids(call) for pattern in patterns_for(rule, call))


def patterns_for(rule: Rule, call: Call) -> list[ToolPattern]:
    """A folder's rules hold in a chat that runs there, and for a call that reaches into it."""
    if not (texts := rule.patterns) or not any(map(rule.holds_in, _places(call))):
        return []
    return [replace(ToolPattern.parse(text), base=rule.folder) for text in texts]


def _places(call: Call) -> Iterator[Path]:
    yield call.folder
    if call.tool in PATH_SUBJECT_TOOLS:
        yield call.path
    elif call.tool == "shell":
        yield from parse_command_line(call.subject).folders(call.folder)


def as_call(logged: ToolCall, folder: Path) -> Call:
    """A logged call as patterns see it."""
    tool = logged.name
    try:
        arguments = dict(json.loads(logged.arguments or "{}", strict=False))
    except (ValueError, TypeError, RecursionError):
        return Call(tool, logged.arguments, folder)
    subject = arguments.get(_SUBJECT_KEYS.get(tool)) or json.dumps(arguments, ensure_ascii=False)
    return Call(tool, str(subject).strip(), folder)


class Violation(Struct, frozen=True):
    rule: Rule
    session: str
    message: Message
    call: Call
    refused: bool
    """A rule stopped it at the time."""


class PastCalls(Struct):
    violations: list[Violation] = field(default_factory=list)
    """The oldest first."""
    count: int = 0
    without_folder: int = 0
    """How many were made in a session whose log does not say where it ran."""


def check_past_calls(rules: Sequence[Rule], logs: SessionStore) -> PastCalls:
    past, seen = PastCalls(), set[str]()
    for session in logs.ids():
        events = logs.read(session)
        for message, call, refused in _logged_calls(events, seen):
            past.count += 1
            past.without_folder += call.folder == _NO_FOLDER
            broken = (rule for rule in rules if _breaks(call, rule))
            past.violations += [Violation(rule, session, message, call, refused) for rule in broken]
        seen.update(event.id for event in events)  # A fork repeats its original's messages.
    past.violations.sort(key=lambda violation: violation.message.created_at)
    return past


def _logged_calls(
    events: Sequence[Event], skipped: set[str]
) -> Iterator[tuple[Message, Call, bool]]:
    """Each call, and whether a rule refused it."""
    folder = _NO_FOLDER
    for index, event in enumerate(events):
        if isinstance(event, SessionStart | FolderChanged) and event.folder:
            folder = Path(event.folder)
        elif isinstance(event, Message) and event.id not in skipped:
            later = (events[at] for at in range(index + 1, len(events)))
            results = (other for other in later if isinstance(other, Message))
            for logged, result in zip_longest(
                event.tool_calls, islice(results, len(event.tool_calls))
            ):
                yield event, as_call(logged, folder), bool(result and result.text.endswith(REFUSAL))
