"""One definition of a tool gives its schema and checks its arguments."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from hermesish.errors import HermesishError, did_you_mean
from hermesish.events import ToolCall
from hermesish.llm.types import Json
from hermesish.prompts import prompt

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class Limits:
    """What a tool should know of the conversation that calls it."""

    tokens: int
    visible: frozenset[str]
    """The ids of the messages that the model can see already."""


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    name: str
    arguments: type[Arguments]
    run: Callable[[Arguments, Limits], Awaitable[str]]

    def schema(self) -> Json:
        full = self.arguments.model_json_schema()
        # Titles and defaults cost tokens in every request and tell the model nothing.
        properties = {
            name: {key: value for key, value in field.items() if key not in ("title", "default")}
            for name, field in full["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": full["required"]}
        description = prompt(f"tool-{self.name}")
        return {
            "type": "function",
            "function": {"name": self.name, "description": description, "parameters": parameters},
        }


class Toolbox:
    def __init__(self, tools: Sequence[Tool[Any]]) -> None:
        self.schemas = [tool.schema() for tool in tools]
        self._tools = {tool.name: tool for tool in tools}

    async def run(self, call: ToolCall, limits: Limits) -> str:
        """The result, or an error that the model can act on."""
        tool = self._tools.get(call.name)
        if tool is None:
            return f"Error: there is no tool {call.name}.{did_you_mean(call.name, self._tools)}"
        try:
            return await tool.run(tool.arguments.model_validate_json(call.arguments), limits)
        except ValidationError as error:
            problems = (" ".join([*map(str, it["loc"]), it["msg"]]) for it in error.errors())
            return f"Error: bad arguments: {'; '.join(problems)}."
        except HermesishError as error:
            return f"Error: {error}"
