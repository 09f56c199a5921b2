"""A model in the same process, for tests and benchmarks that cannot have a server's threads."""

import json
import re

from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import ModelInfo, Reply
from hermesish.schema.events import ToolCall, new_id
from tests.support.server import JOBS, find_violation


class Scripted:
    """It acts on "note: TEXT", "fact: TEXT" and "write: FILE TEXT", and checks every request."""

    def __init__(self, window=8192, reply=lambda: "Noted."):
        self.window = window
        self.requests = []
        self._reply = reply

    def as_models(self):
        return ModelPair(self)

    async def prepare(self, report):
        return ModelInfo("scripted", self.window, free=True)

    async def complete(self, request, report):
        assert find_violation(request.messages) is None
        system, last = request.messages[0]["content"], request.messages[-1]
        if system.startswith(JOBS["extract"]):
            facts = re.findall(r"user: .*?fact: (.{8,80})", last["content"])
            return Reply(json.dumps([{"text": fact, "quote": fact} for fact in facts]))
        if request.is_background:
            return Reply("[]")
        self.requests = [*self.requests[-1:], request]
        if last["role"] == "user" and (note := re.search(r"note: (\S+)$", last["content"])):
            arguments = json.dumps({"action": "add", "target": "memory", "text": note[1]})
            return Reply("", tool_calls=(ToolCall(new_id(), "memory", arguments),))
        if last["role"] == "user" and (file := re.search(r"write: (\S+) (\S+)$", last["content"])):
            calls = [("read_file", {}), ("write_file", {"content": file[2]})]
            calls = [(name, json.dumps({"path": file[1]} | more)) for name, more in calls]
            return Reply("", tool_calls=tuple(ToolCall(new_id(), *call) for call in calls))
        return Reply(self._reply())

    async def close(self):
        pass
