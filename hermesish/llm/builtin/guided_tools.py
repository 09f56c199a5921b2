"""Tool calls for a model that cannot tell by itself when to make one.

Given JSON schemas, a model of 3B parameters calls a tool for everything or for nothing, by small
changes to the prompt, and often writes the call as text. It does well at two narrower jobs: naming
the next step after a page of examples, and filling in one tool's arguments. Grammars limit both.
"""

import json
import re
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from hermesish.config import ModelSettings
from hermesish.llm import errors
from hermesish.llm.builtin.catalog import CHAT_SLOT, NEXT_STEP_SLOT
from hermesish.llm.builtin.server import Server
from hermesish.llm.types import Json, Reply, Request
from hermesish.prompts import prompt
from hermesish.schema.events import ToolCall, Usage, new_id
from hermesish.text import lazy_pattern, one_line, replace_surrogates

_REPLY = "reply"
_ERROR = "Error: "
_MAX_FAILURES_IN_A_ROW = 3
_MESSAGE_CHARACTERS = 400
_EARLIER_REPLY_CHARACTERS = 120
# It would make up their optional arguments: lines to read, dates to search, a limit of time.
_REQUIRED_ARGUMENTS_ONLY = ("read_file", "edit_file", "grep", "glob", "search_sessions", "shell")
_NOTE_LINE = lazy_pattern(r"^\[.*\]\n", re.M)
_FILE_OR_ADDRESS = lazy_pattern(r"https?://\S*[\w/]|[\w~./-]*\w\.[a-z]{2,5}\b", re.ASCII)


class GuidedTools(Struct, frozen=True):
    settings: ModelSettings
    server: Server

    async def next_call(self, request: Request) -> Reply | None:
        """None when the next step is to answer the user."""
        tool = await self._choose(request)
        return None if tool is None else await self._fill_in(request, tool)

    async def _choose(self, request: Request) -> Json | None:
        tools = {tool["function"]["name"]: tool["function"] for tool in request.tools}
        done = _calls_this_turn(request.messages)
        failures = list(takewhile(lambda call: call[1].startswith(_ERROR), reversed(done)))
        if len(failures) >= _MAX_FAILURES_IN_A_ROW:
            return None
        if failures and f"Call {failures[0][0]} again" in failures[0][1]:
            return tools.get(failures[0][0])
        menu = "\n".join(f"- {name}: {_description(tool)}" for name, tool in tools.items())
        choices = " | ".join(json.dumps(f" {name}\n") for name in [*tools, _REPLY])
        body = {
            "prompt": prompt("choose-tool", tools=menu, situation=describe_turn(request.messages)),
            "grammar": f"root ::= {choices}",
            "temperature": 0,
            "id_slot": NEXT_STEP_SLOT,
        }
        choice = (await self._post("completion", body))["content"].strip()
        if choice == "edit_file" and all(name != "read_file" for name, _ in done):
            choice = "read_file"  # It would make up the text to replace.
        return tools.get(choice)

    async def _fill_in(self, request: Request, tool: Json) -> Reply:
        chat = {
            "messages": with_tools_as_text(request).messages,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        rendered = (await self._post("apply-template", chat))["prompt"]
        body = {
            "prompt": f'{rendered}<tool_call>\n{{"name": "{tool["name"]}", "arguments":',
            "json_schema": argument_schema(tool, request.messages),
            "n_predict": request.max_tokens or -1,
            "temperature": 0,
            "id_slot": CHAT_SLOT,
        }
        result = await self._post("completion", body)
        read = result["tokens_evaluated"]
        usage = Usage(read, result["tokens_predicted"], read - result["timings"]["prompt_n"])
        arguments = replace_surrogates(result["content"].strip())
        call = ToolCall(f"call_{new_id()}", tool["name"], arguments)
        return Reply("", tool_calls=(call,), usage=usage, hit_length=result["stop_type"] == "limit")

    async def _post(self, route: str, body: Json) -> Json:
        import httpx

        url = f"{self.server.address}/{route}"
        try:
            response = await self.server.http.post(url, json=body, timeout=self.settings.timeout)
        except httpx.HTTPError as error:
            raise errors.unreachable(self.settings, str(error) or type(error).__name__) from error
        if response.is_success:
            return dict(response.json())
        status = response.status_code
        raise errors.from_status(self.settings, status, response.text, {}, self.server.key)


def with_tools_as_text(request: Request) -> Request:
    """A line for each tool, ahead of the user's files so that it stays cached when they change."""
    lines = []
    for tool in (tool["function"] for tool in request.tools):
        arguments = ", ".join(tool["parameters"].get("required", ()))
        lines.append(f"- {tool['name']}({arguments}): {_description(tool)}\n")
    system, *rest = request.messages
    content = f"Your tools:\n{''.join(lines)}\n{system['content']}"
    return replace(request, messages=[system | {"content": content}, *rest], tools=[])


def argument_schema(tool: Json, messages: list[Json]) -> Json:
    """An edit can only name a line of the file that was just read, so it cannot miscopy one."""
    schema: Json = tool["parameters"] | {"additionalProperties": False}
    if tool["name"] in _REQUIRED_ARGUMENTS_ONLY:
        schema["properties"] = {name: schema["properties"][name] for name in schema["required"]}
    read = [text for name, text in _calls_this_turn(messages) if name == "read_file"]
    is_edit = tool["name"] == "edit_file" and read and not read[-1].startswith(_ERROR)
    text = read[-1] if is_edit else ""
    if lines := [line for line in text.split("\n") if line.strip() and text.count(line) == 1]:
        schema["properties"] = schema["properties"] | {"old": {"enum": lines}}
    return schema


def describe_turn(messages: list[Json]) -> str:
    """The turn so far, in the form of the examples."""
    start = _turn_start(messages)
    lines = []
    if (before := messages[start - 1])["role"] == "assistant":
        earlier_reply = " ".join(before["content"].split())
        lines.append(f"Assistant: {earlier_reply[-_EARLIER_REPLY_CHARACTERS:]}")
    # The time, pins and recalled text come before the user's own words.
    user_text = " ".join(_NOTE_LINE.split(messages[start]["content"])[-1].split())
    if len(user_text) > _MESSAGE_CHARACTERS:
        half = _MESSAGE_CHARACTERS // 2
        user_text = f"{user_text[:half]} … {user_text[-half:]}"
    done = [
        f"{name} ({one_line(re.split(r'[.,]( |$)', text)[0], 60)})"
        if text.startswith(_ERROR)
        else name
        for name, text in _calls_this_turn(messages)
    ]
    named = _FILE_OR_ADDRESS.findall(user_text) or _FILE_OR_ADDRESS.findall("".join(lines))
    lines.append(f"User: {user_text}")
    lines.append(f"Named: {', '.join(dict.fromkeys(named)) or 'nothing'}")
    lines.append(f"Done: {', '.join(done) or 'nothing'}")
    return "\n".join(lines)


def _turn_start(messages: list[Json]) -> int:
    return max(index for index, message in enumerate(messages) if message["role"] == "user")


def _calls_this_turn(messages: list[Json]) -> list[tuple[str, str]]:
    """Each call's tool and result."""
    turn = messages[_turn_start(messages) :]
    calls = (call for message in turn for call in message.get("tool_calls", ()))
    names = {call["id"]: call["function"]["name"] for call in calls}
    results = (message for message in turn if message["role"] == "tool")
    return [(names[result["tool_call_id"]], result["content"]) for result in results]


def _description(tool: Json) -> str:
    return one_line(tool.get("description") or "", 250)
