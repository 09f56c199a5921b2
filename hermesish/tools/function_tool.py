"""A plugin's function as a tool: its signature gives the schema, its docstring the description."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from hermesish.errors import HermesishError, UsageError
from hermesish.llm.types import Json
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import Tool, ToolContext, without_optional_nulls
from hermesish.validation import InvalidFields

_SCHEMA_KEYS = ("type", "enum", "const", "format", "description", "properties", "required")


def function_tool(name: str, function: Callable[..., Awaitable[Any]], *, ask: bool) -> Tool:
    fields: dict[str, Any] = {}
    for key, parameter in inspect.signature(function, eval_str=True).parameters.items():
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not is_named or parameter.annotation is parameter.empty:
            raise UsageError(f"`{key}` of the tool {name} must be a named parameter with a type")
        default = ... if parameter.default is parameter.empty else parameter.default
        # The prefix keeps names such as `json` and `schema` from shadowing pydantic's own.
        fields[f"arg_{key}"] = (Annotated[parameter.annotation, Field(alias=key)], default)

    model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    schema = model.model_json_schema()
    parameters = _minimal_schema(schema, schema.get("$defs", {}))
    required = parameters.setdefault("required", [])

    async def run(given: Json, context: ToolContext) -> str:
        try:
            arguments = model.model_validate(without_optional_nulls(given, required))
        except ValidationError as error:
            problems = [(".".join(map(str, e["loc"])), e["msg"]) for e in error.errors()]
            raise InvalidFields(problems) from None
        shown = json.dumps(arguments.model_dump(mode="json", by_alias=True), ensure_ascii=False)
        request = ApprovalRequest(name, shown, preapproved=not ask, rule_pattern="*")
        await context.require_approval(request)
        context.untrusted_sources.add("remote")
        seconds = context.workspace.settings.tools.timeout
        try:
            async with guard.watch_for_changes(name, context), asyncio.timeout(seconds):
                result = await function(**{k.removeprefix("arg_"): v for k, v in arguments})
        except TimeoutError:
            raise HermesishError(f"{name} did not answer within {seconds:g} s.") from None
        if result is not None and not isinstance(result, str):
            result = to_json(result, fallback=str).decode()
        return result or "(no output)"

    return Tool(name, inspect.getdoc(function) or name, parameters, run)


def _minimal_schema(schema: Json, definitions: Json) -> Json:
    """Without titles and defaults, which cost tokens, or references, which some servers refuse."""
    if len(options := [s for s in schema.get("anyOf", ()) if s != {"type": "null"}]) == 1:
        schema = options.pop() | schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    minimal = {key: schema[key] for key in _SCHEMA_KEYS if key in schema}
    if options:
        minimal["anyOf"] = [_minimal_schema(option, definitions) for option in options]
    if schema.get("type") == "array":
        minimal["items"] = _minimal_schema(schema.get("items", {}), definitions)
    if fields := schema.get("properties"):
        minimal["properties"] = {k: _minimal_schema(v, definitions) for k, v in fields.items()}
    return minimal
