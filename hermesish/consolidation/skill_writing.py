"""Which tasks are worth a skill, and the call that writes or patches one."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.errors import UsageError
from hermesish.llm import tokens
from hermesish.llm.json_answers import get_text
from hermesish.llm.json_schema import TEXT, object_of, one_of
from hermesish.llm.types import Json, Request
from hermesish.prompts import prompt
from hermesish.schema.events import Message
from hermesish.schema.journal import FileChange
from hermesish.text import lazy_pattern, mask_secrets, one_line
from hermesish.tools.builtin.shell import uses_network
from hermesish.tools.definition import ERROR_PREFIX, MEMORY_TOOLS

MANY_CALLS = 5

_MOST_TOKENS = 8000
_CORRECTS = lazy_pattern(
    r"\W*(?:no\b|nope|wrong|not (?:that|like)|actually|that[’']s (?:not|wrong)|don[’']t|いや|違)"
    r"|.*(?:\binstead\b|\bshould have\b|じゃなくて|ではなく)",
    re.I | re.S,
)


@dataclass(frozen=True)
class Task:
    """One turn; with the turn before it, if it corrects that."""

    messages: Sequence[Message]
    corrects: bool = False

    @property
    def results(self) -> list[Message]:
        return [it for it in self.messages if it.role == "tool" and it.name not in MEMORY_TOOLS]

    @property
    def succeeded(self) -> bool:
        last, results = self.messages[-1], self.results
        has_ended = last.role == "assistant" and not last.tool_calls and not last.ending
        return has_ended and not (results and results[-1].text.startswith(ERROR_PREFIX))

    @property
    def is_worth_a_skill(self) -> bool:
        results = self.results
        overcame = any(
            it.text.startswith(ERROR_PREFIX) and "approval" not in it.text[:60] for it in results
        )
        taught = len(results) >= MANY_CALLS or overcame or self.corrects
        wrote_one = any(
            it.name == "skill" and it.text.startswith(("Saved.", "Proposed"))
            for it in self.messages
        )
        return self.succeeded and taught and not wrote_one

    @property
    def read_remote_text(self) -> bool:
        calls = (call for message in self.messages for call in message.tool_calls)
        return any(
            it.name == "fetch_url"
            or it.name.startswith("mcp_")
            or (it.name == "shell" and uses_network(it.arguments))
            for it in calls
        )

    @property
    def skills(self) -> set[str]:
        names = {
            it.text[1:].split()[0]
            for it in self.messages
            if it.role == "user" and re.match(r"/\w", it.text)
        }
        for call in (
            call for it in self.messages for call in it.tool_calls if call.name == "skill"
        ):
            with suppress(ValueError, AttributeError):
                names.add(str(json.loads(call.arguments).get("name")))
        return {name.lower() for name in names}


def tasks_in(messages: Sequence[Message]) -> Iterator[Task]:
    starts = [at for at, message in enumerate(messages) if message.role == "user"]
    before: Sequence[Message] = ()
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        turn = messages[start:end]
        acted = all(Task(it).results for it in (before, turn))
        corrects = acted and _CORRECTS.match(turn[0].text[:500]) is not None
        yield Task([*before, *turn], True) if corrects else Task(turn)
        before = turn


async def learn(
    background: BudgetedModel, task: Task, generation: int, focus: str | None = None
) -> FileChange | None:
    """With a `focus`, even an empty one, the user has asked for a skill."""
    workspace, room = background.workspace, min(_MOST_TOKENS, background.info.window // 4)
    skills, request_text = workspace.skills.all(), task.messages[0].text
    near = workspace.skills.relevant(request_text, skills.values(), 2)
    near = list(
        {it.name: it for it in [*(skills[n] for n in task.skills if n in skills), *near]}.values()
    )
    listed = [
        f"## {it.name}: {it.description}\n{tokens.head(it.body, room // 3)}" for it in near[:2]
    ]
    listed += [
        f"## {it.name}: {one_line(it.description, 120)}"
        for it in skills.values()
        if it not in near[:2]
    ]
    asked = "" if focus is None else f"- The user has asked for a skill from this. {focus}\n"
    material = prompt(
        "write-skill-input", skills=tokens.head("\n".join(listed), room), task=_account(task, room)
    )
    messages = [
        {"role": "system", "content": prompt("write-skill", focus=mask_secrets(asked))},
        {"role": "user", "content": mask_secrets(material)},
    ]
    schema = _schema(can_patch=bool(near))
    request = Request(messages, max_tokens=min(3000, room), is_background=True, schema=schema)
    item = next(iter(await background.ask_for_objects("skill", request, "action")), {})
    name, reason = (
        get_text(item, "name"),
        one_line(get_text(item, "reason"), 120) or "learned from a task",
    )
    # A page may have planted steps, so then the user decides.
    propose = workspace.settings.memory.propose or task.read_remote_text
    # It may be a near-duplicate, or a patch that does not fit.
    with workspace.long_term.unless_erased_since(generation), suppress(UsageError):
        if item.get("action") == "create":
            description, content = get_text(item, "description"), get_text(item, "content")
            return workspace.skills.create(name, description, content, reason, propose=propose)
        if item.get("action") == "patch":
            old, new = get_text(item, "old"), get_text(item, "new")
            return workspace.skills.patch(name, old, new, reason, propose=propose)
    return None


def _schema(*, can_patch: bool) -> Json:
    """A small model would patch a skill that is not there."""
    actions = ["create", *(["patch"] if can_patch else []), "none"]
    patch = {"old": TEXT, "new": TEXT} if can_patch else {}
    return object_of(
        action=one_of(actions), name=TEXT, description=TEXT, content=TEXT, **patch, reason=TEXT
    )


def _account(task: Task, room: int) -> str:
    each = max(40, room // len(task.messages))
    lines = []
    for message in task.messages:
        calls = (
            f"\n(calls {it.name} {tokens.head(it.arguments, each)})" for it in message.tool_calls
        )
        lines.append(f"{message.role}: {tokens.head(message.text, each)}{''.join(calls)}")
    return tokens.tail("\n".join(lines), room)
