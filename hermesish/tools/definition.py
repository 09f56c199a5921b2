"""One definition of a tool gives its schema and checks its arguments."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.files import replace_file
from hermesish.llm import tokens
from hermesish.llm.types import Json
from hermesish.prompts import prompt
from hermesish.schema.events import ToolCall, new_id
from hermesish.schema.journal import FileChange
from hermesish.text import replace_surrogates
from hermesish.tools.approval import ApprovalRequest
from hermesish.workspace import Workspace

Arguments = TypeVar("Arguments", bound=BaseModel)

ERROR_PREFIX = "Error: "
MEMORY_TOOLS = ("search_sessions", "memory", "skill")
"""These keep the agent's own books, and are no step of a task."""


@dataclass
class ToolContext:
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
    untrusted_sources: set[Literal["local", "remote"]] = field(default_factory=set)
    """Text that is not the user's own word, and so might tell the model what to remember."""
    last_failed: bool = False
    skills_used: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Json, ToolContext], Awaitable[str]]

    def schema(self) -> Json:
        function = {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
        }
        return {"type": "function", "function": function}


def define_tool(
    name: str, arguments: type[Arguments], run: Callable[[Arguments, ToolContext], Awaitable[str]]
) -> Tool:
    full = arguments.model_json_schema()
    # Titles and defaults cost tokens in every request and tell the model nothing.
    properties = {
        name: {key: it[key] for key in ("type", "enum", "description") if key in it}
        for name, it in full["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": full["required"]}

    async def checked(given: Json, context: ToolContext) -> str:
        given = {key: value for key, value in given.items() if value is not None}
        return await run(arguments.model_validate(given), context)

    return Tool(name, prompt(f"tool-{name}"), parameters, checked)


class ToolSet:
    def __init__(
        self, tools: Sequence[Tool], mcp_tools: Callable[[], Sequence[Tool]] = tuple
    ) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._mcp_tools = mcp_tools

    @property
    def tools(self) -> dict[str, Tool]:
        added = {tool.name: tool for tool in self._mcp_tools() if tool.name not in self._tools}
        return self._tools | added

    @property
    def schemas(self) -> list[Json]:
        return [it.schema() for it in self.tools.values()]

    async def run(self, call: ToolCall, context: ToolContext) -> str:
        """The result, or an error that the model can act on."""
        found = self.tools.get(call.name)
        if found is None:
            return (
                f"{ERROR_PREFIX}there is no tool {call.name}.{did_you_mean(call.name, self.tools)}"
            )
        try:
            return limit_output(
                replace_surrogates(await found.run(_parsed(call.arguments), context)), context
            )
        except ValidationError as error:
            problems = (" ".join([*map(str, it["loc"]), it["msg"]]) for it in error.errors())
            return f"{ERROR_PREFIX}bad arguments: {'; '.join(problems)}."
        except (HermesishError, OSError, ValueError) as error:
            return f"{ERROR_PREFIX}{error}"


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        given = json.loads(arguments or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"bad arguments: they are not valid JSON ({error}).") from None
    if not isinstance(given, dict):
        raise UsageError("bad arguments: they should be a JSON object.")
    return dict(json.loads(replace_surrogates(json.dumps(given, ensure_ascii=False))))


def limit_output(text: str, context: ToolContext) -> str:
    """Long output is stored whole, and sent as its head and tail."""
    if (
        len(text) < 16 * context.max_output_tokens
        and tokens.count(text) <= context.max_output_tokens + 60
    ):
        return text
    head, tail = (
        tokens.head(text, context.max_output_tokens * 3 // 5),
        tokens.tail(text, context.max_output_tokens * 3 // 10),
    )
    where = ""
    if not context.incognito:
        path = context.workspace.path / ".history" / "output" / f"{new_id()}.txt"
        replace_file(path, text.encode())
        where = f" read_file has the rest: {path}, from offset {len(head)}."
    omitted = len(text) - len(head) - len(tail)
    return f"{head}\n[… {omitted:,} of {len(text):,} characters are left out.{where}]\n{tail}"
