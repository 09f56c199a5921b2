"""The model's to-do list for a long task."""

from hermesish.llm.types import Json
from hermesish.prompts import prompt
from hermesish.schema.todos import parse_todos
from hermesish.tools.definition import Tool, ToolContext

_ITEM = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
    },
}
_PARAMETERS = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": _ITEM}},
    "required": ["items"],
}


async def _run(arguments: Json, context: ToolContext) -> str:
    if not (items := parse_todos(arguments)):
        return "The list is empty."
    waiting = [item for item in items if item.is_open]
    progress = f"{len(items) - len(waiting)} of {len(items)} done."
    started = [item for item in waiting if item.status == "in_progress"]
    return f"{progress} Now: {(started or waiting)[0].text}" if waiting else progress


TOOL = Tool("todo", prompt("tool-todo"), _PARAMETERS, _run)
