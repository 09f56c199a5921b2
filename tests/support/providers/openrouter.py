"""OpenRouter's chat API and model list.

reasoning_details go back whole and in order:
https://openrouter.ai/docs/use-cases/reasoning-tokens
The refusal to stop reasoning, and the fields of the list, are as other clients record them.
"""

import secrets

from tests.support.providers.base import Violation, halves
from tests.support.providers.chat_completions import ChatCompletions, replies_in


class OpenRouter(ChatCompletions):
    prefix = "openrouter"
    models = ("openai/gpt-oss-120b", "openai/gpt-oss-20b", "maker/always-thinks", "maker/plain")
    base_path = "/api/v1"
    usage_extras = (("cost", 0.001),)
    window = 131_072

    def __init__(self):
        super().__init__()
        self.details = {}
        """By the model and the first call of the reply that had them."""

    def page(self, path):
        if path != "/api/v1/models":
            return None
        sizes = {"context_length": self.window, "top_provider": {"context_length": self.window}}
        thinks = {"supported_parameters": ["tools", "reasoning"], "reasoning": {"mandatory": True}}
        entries = [{"id": id} | sizes | thinks for id in self.models[:3]]
        plain = {"id": "maker/plain", "supported_parameters": ["max_tokens"]}
        return {"data": [*entries, plain | sizes]}

    def check(self, request):
        super().check(request)
        model = request.body["model"]
        if self.effort(request) == "none" and model != "maker/plain":
            raise Violation("Reasoning is mandatory for this endpoint and cannot be disabled.")
        for reply in replies_in(request):
            call = (reply.get("tool_calls") or [{}])[0].get("id")
            if self.details.get((model, call)) not in (None, reply.get("reasoning_details")):
                raise Violation("reasoning_details must be passed back unmodified.")

    def reasoning_deltas(self, step):
        if not step.reasoning:
            return []
        text = {"type": "reasoning.text", "format": "unknown", "index": 0}
        signed = {"signature": secrets.token_hex(8)}
        sealed = {"type": "reasoning.encrypted", "data": secrets.token_hex(8), "index": 1}
        key = (self.accepted[-1].body["model"], self.call_id(0))
        self.details[key] = [text | {"text": step.reasoning} | signed, sealed]
        deltas = [
            {"content": "", "reasoning": piece, "reasoning_details": [text | {"text": piece}]}
            for piece in halves(step.reasoning)
        ]
        last = (text | signed, sealed)
        return deltas + [{"content": "", "reasoning_details": [detail]} for detail in last]
