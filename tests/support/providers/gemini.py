"""Gemini's generateContent.

A call in the current turn must come back with its signature:
https://docs.cloud.google.com/vertex-ai/generative-ai/docs/thought-signatures
The rate limit's body is as other clients record it.
"""

import base64
import json
import secrets

from tests.support.providers.base import StandIn, Violation, halves, prompt_tokens, send_events
from tests.support.server import Raw

_FINISH_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
_SKIP = "skip_thought_signature_validator"


class Gemini(StandIn):
    prefix = "gemini"
    models = ("gemini-flash-latest", "gemini-flash-lite-latest")
    base_path = "/v1beta"
    key_header = "x-goog-api-key"

    def __init__(self):
        super().__init__()
        self.signatures = {_SKIP, base64.b64encode(_SKIP.encode()).decode()}

    def error_body(self, violation):
        problem = {"code": violation.status, "message": violation.message}
        return {"error": problem | {"status": "INVALID_ARGUMENT"}}

    def system_prompt(self, request):
        parts = request.body.get("system_instruction", {}).get("parts", [])
        return "".join(part["text"] for part in parts)

    def effort(self, request):
        config = request.body.get("generationConfig", {}).get("thinkingConfig", {})
        return "none" if config.get("thinkingBudget") == 0 else config.get("thinkingLevel", "high")

    def check(self, request):
        unsigned = False
        for content in request.body["contents"]:
            parts = content["parts"]
            if not {part.get("thoughtSignature", _SKIP) for part in parts} <= self.signatures:
                raise Violation("Corrupted thought signature.")
            if content["role"] == "user" and any("text" in part for part in parts):
                unsigned = False  # A new turn starts.
            calls = [part for part in parts if "function_call" in part or "functionCall" in part]
            unsigned |= bool(calls) and "thoughtSignature" not in calls[0]
        if unsigned:
            raise Violation("Function call is missing a thought_signature in functionCall parts.")

    def write(self, http, request, step):
        parts = [{"text": piece, "thought": True} for piece in halves(step.reasoning)]
        parts += [{"text": piece} for piece in halves(step.text)]
        calls = [{"functionCall": {"name": name, "args": given}} for name, given in step.calls]
        signature = base64.b64encode(secrets.token_bytes(61)).decode()
        self.signatures.add(signature)
        last = calls or [{"text": ""}]
        last[0]["thoughtSignature"] = signature
        groups = [*([part] for part in parts), last]
        candidates = [{"content": {"role": "model", "parts": group}} for group in groups]
        candidates[-1]["finishReason"] = _FINISH_REASONS.get(step.finish, "STOP")
        size = prompt_tokens(request)
        usage = {"promptTokenCount": size, "candidatesTokenCount": 20, "totalTokenCount": size + 20}
        send_events(http, [{"candidates": [one], "usageMetadata": usage} for one in candidates])

    def rate_limit(self, seconds):
        problem = {
            "code": 429,
            "status": "RESOURCE_EXHAUSTED",
            "message": "You exceeded your current quota, please check your plan and billing.",
            "details": [
                {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}
            ],
        }
        return Raw(429, json.dumps({"error": problem}, indent=2))
