"""DeepSeek's chat API.

Thinking, its switch, and reasoning_content: https://api-docs.deepseek.com/guides/thinking_mode
An empty one is needed too: https://github.com/deepseek-ai/deepseek-harness/discussions/739
JSON mode, and the word "json" in the prompt: https://api-docs.deepseek.com/guides/json_mode
"""

from tests.support.providers.base import Violation
from tests.support.providers.chat_completions import ChatCompletions, replies_in
from tests.support.server import all_text


class DeepSeek(ChatCompletions):
    prefix = "deepseek"
    models = ("deepseek-v4-pro", "deepseek-flash")
    reasoning_field = "reasoning_content"

    def effort(self, request):
        if request.body.get("thinking") == {"type": "disabled"}:
            return "none"
        return request.body.get("reasoning_effort", "high")

    def check(self, request):
        super().check(request)
        body = request.body
        if body.get("reasoning_effort") == "none":
            raise Violation("reasoning_effort: unknown variant `none`")
        wanted = body.get("response_format", {}).get("type", "text")
        if wanted not in ("text", "json_object"):
            raise Violation("This response_format type is unavailable now")
        if wanted == "json_object" and "json" not in all_text(body).lower():
            raise Violation("Prompt must contain the word 'json' to use 'json_object'.")
        is_missing = any(reply.get("reasoning_content") is None for reply in replies_in(request))
        if is_missing and body.get("tools") and self.effort(request) != "none":
            raise Violation(
                "The `reasoning_content` in the thinking mode must be passed back to the API."
            )
