"""Groq's chat API on the free plan. The rules and their wording are from users' reports.

max_tokens counts against the 8,000 tokens a minute:
https://github.com/zeeyado/koassistant.koplugin/issues/106
That refusal, with its link to billing: https://github.com/continuedev/continue/issues/10218
The ordinary rate limit: https://github.com/crewAIInc/crewAI/issues/494
No reasoning_content in a request: litellm's llms/groq/chat/transformation.py.
"""

import json

from tests.support.providers.base import Violation, prompt_tokens
from tests.support.providers.chat_completions import ChatCompletions, replies_in
from tests.support.server import Raw

_UPGRADE = (
    "Need more tokens? Upgrade to Dev Tier today at https://console.groq.com/settings/billing"
)


class Groq(ChatCompletions):
    prefix = "groq"
    models = ("openai/gpt-oss-120b", "openai/gpt-oss-20b")
    base_path = "/openai/v1"
    tokens_per_minute = 8000

    def check(self, request):
        super().check(request)
        body = request.body
        if self.effort(request) not in ("low", "medium", "high"):
            raise Violation("`reasoning_effort` must be one of `low`, `medium`, or `high`")
        for reply in replies_in(request):
            if unknown := set(reply) - {"role", "content", "tool_calls", "reasoning"}:
                raise Violation(f"for 'role:assistant' property '{min(unknown)}' is unsupported")
        asked = body.get("max_completion_tokens") or body.get("max_tokens") or 0
        if (requested := prompt_tokens(request) + asked) > self.tokens_per_minute:
            raise Violation(
                f"Request too large for model `{body['model']}` on tokens per minute (TPM): "
                f"Limit {self.tokens_per_minute}, Requested {requested}, please reduce your "
                f"message size and try again. {_UPGRADE}",
                413,
            )

    def rate_limit(self, seconds):
        message = (
            "Rate limit reached on tokens per minute (TPM): Limit 8000, Used 7000, "
            f"Requested 2000. Please try again in {seconds}s. {_UPGRADE}"
        )
        return Raw(429, json.dumps({"error": {"message": message, "code": "rate_limit_exceeded"}}))
