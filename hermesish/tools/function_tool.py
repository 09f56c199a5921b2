"""A plugin's function as a tool: its signature gives the schema, its docstring the description."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_json

from hermesish.errors import HermesishError, UsageError
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import Tool, ToolContext, define_tool


def function_tool(name: str, function: Callable[..., Awaitable[Any]], *, ask: bool) -> Tool:
    fields: dict[str, Any] = {}
    for key, parameter in inspect.signature(function, eval_str=True).parameters.items():
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not is_named or parameter.annotation is parameter.empty:
            raise UsageError(f"`{key}` of the tool {name} must be a named parameter with a type")
        default = ... if parameter.default is parameter.empty else parameter.default
        # The prefix keeps names such as `json` and `schema` from shadowing pydantic's own.
        fields[f"arg_{key}"] = (Annotated[parameter.annotation, Field(alias=key)], default)

    async def run(arguments: BaseModel, context: ToolContext) -> str:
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

    model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    return define_tool(name, model, run, inspect.getdoc(function) or name)
