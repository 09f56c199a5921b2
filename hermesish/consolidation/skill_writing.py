"""Which tasks are worth a skill, and the call that writes or patches one."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from msgspec import Struct

from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.context.conversation import turn_starts
from hermesish.errors import EditRefused, UsageError
from hermesish.llm import tokens
from hermesish.llm.json_answers import get_text
from hermesish.llm.json_schema import TEXT, object_of, one_of
from hermesish.llm.types import Json
from hermesish.prompts import prompt
from hermesish.schema.events import Message, ToolCall
from hermesish.schema.journal import FileChange
from hermesish.text import lazy_pattern, mask_secrets, one_line
from hermesish.tools.builtin.shell import uses_network
from hermesish.tools.definition import ERROR_PREFIX, MEMORY_TOOLS

_MIN_TOOL_CALLS = 5
_MAX_SECTION_TOKENS = 8000
_CORRECTION = lazy_pattern(
    r"\W*(?:no\b|nope|wrong|not (?:that|like)|actually|that[’']s (?:not|wrong)|don[’']t|いや|違)"
    r"|.*(?:\binstead\b|\bshould have\b|じゃなくて|ではなく)",
    re.I | re.S,
)


class Task(Struct, frozen=True):
    """One turn, together with the turn before it if it corrects that one."""

    messages: Sequence[Message]
    is_correction: bool = False

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.tool_calls]

    @property
    def tool_results(self) -> list[str]:
        results = (message for message in self.messages if message.role == "tool")
        return [result.text for result in results if result.name not in MEMORY_TOOLS]

    @property
    def is_worth_a_skill(self) -> bool:
        """It succeeded, after many calls, an error or a correction, and saved no skill itself."""
        last, results = self.messages[-1], self.tool_results
        has_ended = last.role == "assistant" and not last.tool_calls and not last.ending
        succeeded = has_ended and not (results and results[-1].startswith(ERROR_PREFIX))
        errors = (result for result in results if result.startswith(ERROR_PREFIX))
        had_error = any("approval" not in error[:60] for error in errors)
        was_hard = len(results) >= _MIN_TOOL_CALLS or had_error or self.is_correction
        skill_results = (message.text for message in self.messages if message.name == "skill")
        saved_skill = any(result.startswith(("Saved.", "Proposed")) for result in skill_results)
        return succeeded and was_hard and not saved_skill

    @property
    def read_remote_text(self) -> bool:
        return any(
            call.name == "fetch_url"
            or call.name.startswith("mcp_")
            or (call.name == "shell" and uses_network(call.arguments))
            for call in self.tool_calls
        )

    @property
    def used_skills(self) -> set[str]:
        typed = (message.text for message in self.messages if message.role == "user")
        names = {text[1:].split()[0] for text in typed if re.match(r"/\w", text)}
        for call in (call for call in self.tool_calls if call.name == "skill"):
            with suppress(ValueError, AttributeError):
                names.add(str(json.loads(call.arguments).get("name")))
        return {name.lower() for name in names}


def tasks_in(messages: Sequence[Message]) -> Iterator[Task]:
    previous: Sequence[Message] = ()
    for start, end in pairwise([*turn_starts(messages), len(messages)]):
        turn = messages[start:end]
        both_used_tools = Task(previous).tool_results and Task(turn).tool_results
        is_correction = both_used_tools and _CORRECTION.match(turn[0].text[:500])
        yield Task([*previous, *turn], is_correction=True) if is_correction else Task(turn)
        previous = turn


async def write_skill(
    model: BudgetedModel, task: Task, erase_count: int, focus: str | None = None
) -> FileChange | None:
    """A `focus`, even an empty one, means that the user has asked for a skill."""
    workspace, limit = model.workspace, min(_MAX_SECTION_TOKENS, model.info.window // 4)
    library, skills = workspace.skills, workspace.skills.for_model()
    if focus is None and task.used_skills & (library.all().keys() - skills.keys()):
        return None  # It would copy a skill that only the user may start into one for the model.
    used = [skills[name] for name in task.used_skills if name in skills]
    relevant = library.relevant(task.messages[0].text, skills.values(), 2)
    related = list(dict.fromkeys([*used, *relevant]))[:2]
    listing = [
        f"## {skill.name}: {skill.description}\n{tokens.head(mask_secrets(skill.body), limit // 3)}"
        for skill in related
    ]
    others = (skill for skill in skills.values() if skill not in related)
    listing += [f"## {skill.name}: {one_line(skill.description, 120)}" for skill in others]
    asked = "" if focus is None else f"- The user has asked for a skill from this. {focus}\n"
    system = prompt("write-skill", focus=asked)
    existing, transcript = tokens.head("\n".join(listing), limit), _transcript(task, limit)
    user = prompt("write-skill-input", skills=existing, task=transcript)
    schema = _schema(can_patch=bool(related))
    items = await model.ask_for_objects(
        "skill", system, user, schema=schema, max_tokens=min(3000, limit), key="action"
    )
    item = items[0] if items else {}
    name = get_text(item, "name")
    reason = one_line(get_text(item, "reason"), 120) or "learned from a task"
    # A web page may have injected steps, so then the user decides.
    propose = workspace.settings.memory.propose or task.read_remote_text
    try:
        # The answer may be a near-duplicate, or a patch that does not apply.
        with workspace.long_term.unless_erased_since(erase_count), suppress(UsageError):
            if item.get("action") == "create":
                description, content = get_text(item, "description"), get_text(item, "content")
                return library.create(name, description, content, reason, propose=propose)
            if item.get("action") == "patch":
                old, new = get_text(item, "old"), get_text(item, "new")
                return library.patch(name, old, new, reason, propose=propose)
    except EditRefused as error:
        workspace.warn(f"The skill {name} was not changed. {error}")
    return None


def _schema(*, can_patch: bool) -> Json:
    """A small model would patch a skill that is not there."""
    actions = ["create", *(["patch"] if can_patch else []), "none"]
    patch = {"old": TEXT, "new": TEXT} if can_patch else {}
    fields = {"name": TEXT, "description": TEXT, "content": TEXT, **patch, "reason": TEXT}
    return object_of(action=one_of(actions), **fields)


def _transcript(task: Task, max_tokens: int) -> str:
    """Masked before it is cut, because a part of a key is not recognised."""
    limit = max(40, max_tokens // len(task.messages))
    lines = []
    for message in task.messages:
        lines.append(f"{message.role}: {tokens.head(mask_secrets(message.text), limit)}")
        for call in message.tool_calls:
            arguments = tokens.head(mask_secrets(call.arguments), limit)
            lines.append(f"(calls {call.name} {arguments})")
    return tokens.tail("\n".join(lines), max_tokens)
