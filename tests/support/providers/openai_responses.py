"""OpenAI's Responses API, and the refusal of tools on /chat/completions that leads to it.

`store` defaults to true, and `include` asks for encrypted reasoning: the openai package's
types/responses/response_create_params.py, which is made from OpenAI's API reference.
An item without its content is not found: https://github.com/anomalyco/opencode/pull/2480
"""

import json
import secrets

from tests.support.providers.base import StandIn, Violation, halves, prompt_tokens, send_events
from tests.support.server import text_of

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class OpenAIResponses(StandIn):
    prefix = "openai"
    models = ("gpt-6-sol", "gpt-6-luna")

    def __init__(self):
        super().__init__()
        self.encrypted = {}
        """By the id of the reasoning item."""

    def settings(self, which=0):
        """As for OpenAI itself. The test points OPENAI_API_BASE here."""
        return super().settings(which) | {"api_base": None}

    def system_prompt(self, request):
        return request.body.get("instructions") or text_of(request.body["input"][0])

    def effort(self, request):
        return request.body.get("reasoning", {}).get("effort", "medium")

    def check(self, request):
        body = request.body
        if request.path != "/v1/responses":
            raise Violation(
                f"Function tools with reasoning_effort are not supported for {body['model']} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'."
            )
        if body.get("store") is not False:
            # OpenAI would accept this, and keep the chat for 30 days.
            raise Violation("The response would be stored.")
        waiting = set()
        for item in body["input"]:
            if item.get("type") == "reasoning":
                self._check_reasoning(item)
            elif "call_id" in item:
                if len(item["call_id"]) > 64:
                    raise Violation("Invalid 'call_id': string too long.")
                waiting ^= {item["call_id"]}
        if waiting:
            raise Violation(f"No tool output found for function call {min(waiting)}.")

    def _check_reasoning(self, item):
        if not item.get("encrypted_content"):
            raise Violation(
                f"Item with id '{item['id']}' not found. Items are not persisted when `store` is "
                "set to false.",
                404,
            )
        if item["encrypted_content"] != self.encrypted.get(item["id"]):
            raise Violation(f"The encrypted content for item {item['id']} could not be verified.")

    def write(self, http, request, step):
        head = {"id": "resp_1", "object": "response", "created_at": 1}
        head |= {"model": request.body["model"], "status": "in_progress", "output": []}
        events = [{"type": "response.created", "response": head}]
        items = self._items(request, step)
        for index, (item, start, kind, text) in enumerate(items):
            place = {"output_index": index, "item_id": item["id"]}
            events.append({"type": "response.output_item.added", "item": item | start} | place)
            delta = {"type": f"response.{kind}.delta", "content_index": 0, "summary_index": 0}
            events += [delta | place | {"delta": piece} for piece in halves(text)]
            events.append({"type": "response.output_item.done", "item": item} | place)
        size = prompt_tokens(request)
        whole = head | {"status": "completed", "output": [item for item, *_ in items]}
        whole["usage"] = {"input_tokens": size, "output_tokens": 20, "total_tokens": size + 20}
        if reason := _INCOMPLETE.get(step.finish):
            whole |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        events.append({"type": f"response.{whole['status']}", "response": whole})
        numbered = [event | {"sequence_number": at} for at, event in enumerate(events)]
        send_events(http, numbered, named=True)

    def _items(self, request, step):
        """Each item, how it looks at its start, the kind of its deltas, and their text."""
        items, number = [], len(self.accepted)
        if step.reasoning:
            summary = [{"type": "summary_text", "text": step.reasoning}]
            item = {"type": "reasoning", "id": f"rs_{number}", "summary": summary}
            if "reasoning.encrypted_content" in request.body.get("include", ()):
                item["encrypted_content"] = self.encrypted[item["id"]] = secrets.token_hex(8)
            start = {"summary": [], "encrypted_content": None}
            items.append((item, start, "reasoning_summary_text", step.reasoning))
        if step.text:
            content = [{"type": "output_text", "text": step.text, "annotations": []}]
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
            item |= {"status": "completed", "content": content}
            item["phase"] = "commentary" if step.calls else "final_answer"
            items.append((item, {"content": []}, "output_text", step.text))
        for index, (name, arguments) in enumerate(step.calls):
            item = {"type": "function_call", "id": f"fc_{number}_{index}", "name": name}
            item |= {"call_id": self.call_id(index), "arguments": json.dumps(arguments)}
            items.append((item, {"arguments": ""}, "function_call_arguments", item["arguments"]))
        return items
