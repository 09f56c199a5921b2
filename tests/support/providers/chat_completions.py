"""What the stand-ins with an OpenAI-style /chat/completions share."""

import json

from tests.support.providers.base import StandIn, Violation, halves, prompt_tokens, send_events
from tests.support.server import find_violation, text_of


class ChatCompletions(StandIn):
    reasoning_field = "reasoning"
    usage_extras = ()

    def system_prompt(self, request):
        return text_of(request.body["messages"][0])

    def effort(self, request):
        return request.body.get("reasoning_effort", "medium")

    def check(self, request):
        if not request.path.endswith("/chat/completions"):
            raise Violation(f"No route for {request.path}", 404)
        if violation := find_violation(request.body["messages"]):
            raise Violation(violation)

    def reasoning_deltas(self, step):
        return [{self.reasoning_field: piece} for piece in halves(step.reasoning)]

    def write(self, http, request, step):
        calls = [
            {"index": index, "id": self.call_id(index), "type": "function"}
            | {"function": {"name": name, "arguments": json.dumps(arguments)}}
            for index, (name, arguments) in enumerate(step.calls)
        ]
        finish = step.finish or ("tool_calls" if calls else "stop")
        size = prompt_tokens(request)
        usage = {"prompt_tokens": size, "completion_tokens": 20, "total_tokens": size + 20}
        usage |= dict(self.usage_extras)
        head = {"id": "c", "created": 1, "model": request.body["model"]}
        if not request.body.get("stream"):
            message = {"role": "assistant", "content": step.text, "tool_calls": calls or None}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            whole = {"object": "chat.completion", "choices": [choice], "usage": usage}
            return http.send_json(head | whole)
        deltas = self.reasoning_deltas(step)
        deltas += [{"content": piece} for piece in halves(step.text)]
        deltas += [{"tool_calls": [call]} for call in calls]
        choices = [{"index": 0, "delta": {"role": "assistant"} | delta} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        head["object"] = "chat.completion.chunk"
        chunks = [head | {"choices": [choice]} for choice in choices]
        return send_events(http, [*chunks, head | {"choices": [], "usage": usage}, "[DONE]"])


def replies_in(request):
    return [message for message in request.body["messages"] if message["role"] == "assistant"]
