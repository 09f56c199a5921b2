"""One definition of a tool gives its schema and checks its arguments."""

import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct, field

from hermesish.config import Settings, secret_store
from hermesish.errors import HermesishError, StorageError, UsageError, did_you_mean
from hermesish.files import replace_file
from hermesish.llm import tokens
from hermesish.llm.types import Json
from hermesish.pictures import ScaledPicture
from hermesish.prompts import prompt
from hermesish.schema.events import Message, ToolCall, new_id
from hermesish.schema.journal import FileChange
from hermesish.text import replace_surrogates
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.shell_session import ShellSession
from hermesish.validation import (
    FieldType,
    InvalidFields,
    checked_fields,
    field_types,
    required_fields,
)
from hermesish.workspace import Workspace

Arguments = TypeVar("Arguments", bound=Struct)

ERROR_PREFIX = "Error: "
MEMORY_TOOLS = ("search_sessions", "memory", "skill")
"""They search past chats and edit notes and skills, so they do not count as a task's steps."""
_JSON_TYPES = {int: "integer", float: "number", bool: "boolean"}


class ToolContext(Struct):
    """What the tools of one turn work with."""

    workspace: Workspace
    folder: Path
    require_approval: Callable[[ApprovalRequest], Awaitable[None]]
    """Returns once it is approved, and raises if it is not."""
    show_output: Callable[[str], None]
    show_change: Callable[[FileChange], None]
    incognito: bool = False
    max_output_tokens: int = 2000
    visible_ids: frozenset[str] = frozenset()
    """The ids of the messages that the model can see already."""
    messages: Sequence[Message] = ()
    seen_files: dict[str, str] = field(default_factory=dict)
    """What the running call has read or written, to be logged with its result."""
    untrusted_sources: set[Literal["local", "remote"]] = field(default_factory=set)
    """Where the turn read text that the user did not write, which may hold injected orders."""
    last_failed: bool = False
    skills_used: set[str] = field(default_factory=set)
    message_id: str | None = None
    """The user's message that began the turn."""
    checkpoint: Callable[[Path | None], AbstractAsyncContextManager[object]] = nullcontext
    """Goes around whatever writes this file, or with None any file, so that it can be undone."""
    deny_rule: Callable[[str, str], str | None] = lambda tool, subject: None
    """The rule that forbids a call, if any. It asks nobody, and may be called from a thread."""
    shell: ShellSession | None = None
    interrupted_result: str = ""
    """What to log for the running call if it is cancelled now."""
    show_picture: Callable[[str, ScaledPicture], None] | None = None
    """Adds a named picture to the running call's result. None if the model cannot see."""

    @property
    def output_folder(self) -> Path | None:
        return None if self.incognito else self.workspace.path / ".history" / "output"


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Json
    run: Callable[[Json, ToolContext], Awaitable[str]]
    is_enabled: Callable[[Settings], bool] = lambda settings: True

    def schema(self) -> Json:
        function = {key: getattr(self, key) for key in ("name", "description", "parameters")}
        return {"type": "function", "function": function}


def define_tool(
    name: str,
    arguments: type[Arguments],
    run: Callable[[Arguments, ToolContext], Awaitable[str]],
    description: str = "",
    *,
    prepare: Callable[[Json], Json] = dict,
) -> Tool:
    """`prepare` may rewrite the model's arguments before they are checked."""
    properties = {field: _schema_of(kind) for field, kind in field_types(arguments).items()}
    required = list(required_fields(arguments))
    parameters = {"type": "object", "properties": properties, "required": required}

    async def check_and_run(given: Json, context: ToolContext) -> str:
        given = prepare(without_optional_nulls(given, required))
        return await run(arguments(**checked_fields(arguments, given)), context)

    return Tool(name, description or prompt(f"tool-{name}"), parameters, check_and_run)


def without_optional_nulls(given: Json, required: Collection[str]) -> Json:
    """Models often send null for an optional argument that they mean to leave out."""
    return {key: value for key, value in given.items() if value is not None or key in required}


def _schema_of(kind: FieldType) -> Json:
    """Without limits and defaults, which cost tokens."""
    schema = {
        "type": _JSON_TYPES.get(kind.base, "string"),
        "enum": list(kind.choices),
        "description": kind.meta.description,
    }
    return {key: value for key, value in schema.items() if value}


class ToolSet:
    def __init__(self, tools: Sequence[Tool], mcp_tools: Callable[[], list[Tool]] = list) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._mcp_tools = mcp_tools

    @property
    def tools(self) -> dict[str, Tool]:
        added = {tool.name: tool for tool in self._mcp_tools() if tool.name not in self._tools}
        return self._tools | added

    @property
    def schemas(self) -> list[Json]:
        return [tool.schema() for tool in self.tools.values()]

    async def run(self, call: ToolCall, context: ToolContext) -> str:
        """The result, or an error that the model can act on. Both are logged and sent on."""
        try:
            if (tool := self.tools.get(call.name)) is None:
                hint = did_you_mean(call.name, self.tools)
                raise UsageError(f"there is no tool {call.name}.{hint}")
            output = secret_store.redact(await tool.run(_parse_arguments(call.arguments), context))
            return limit_output(replace_surrogates(output), context)
        except InvalidFields as error:
            return f"{ERROR_PREFIX}bad arguments: {error}"
        except (HermesishError, OSError, ValueError) as error:
            return secret_store.redact(replace_surrogates(f"{ERROR_PREFIX}{error}"))


def _parse_arguments(arguments: str) -> dict[str, Any]:
    try:
        given = json.loads(arguments or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"bad arguments: they are not valid JSON ({error}).") from None
    if not isinstance(given, dict):
        raise UsageError("bad arguments: they should be a JSON object.")
    return dict(json.loads(replace_surrogates(json.dumps(given, ensure_ascii=False))))


def limit_output(text: str, context: ToolContext) -> str:
    """Long output is stored whole, and sent as its head and tail."""
    limit = context.max_output_tokens
    if len(text) < 16 * limit and tokens.count(text) <= limit + 60:
        return text
    head, tail = tokens.head(text, limit * 3 // 5), tokens.tail(text, limit * 3 // 10)
    where = ""
    if folder := context.output_folder:
        try:
            replace_file(path := folder / f"{new_id()}.txt", text.encode())
            where = f" read_file has the rest: {path}, from offset {len(head)}."
        except StorageError as error:  # The tool has run, so this is no failure of the call.
            where = f" They were not saved. {error}"
    omitted = len(text) - len(head) - len(tail)
    return f"{head}\n[… {omitted:,} of {len(text):,} characters are left out.{where}]\n{tail}"
