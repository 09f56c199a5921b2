"""Ollama's native chat API, beside its /v1.

/v1 cannot set the window: docs/api/openai-compatibility.mdx in https://github.com/ollama/ollama
Thinking is on unless `think` says otherwise: its server/routes.go.

Ollama silently truncates a prompt that is over num_ctx. This refuses it, so that a test sees it.
"""

import json

from tests.support.providers.base import StandIn, Violation, halves, prompt_tokens

DEFAULT_WINDOW = 4096


class Ollama(StandIn):
    prefix = "ollama_chat"
    models = ("qwen3:8b", "qwen3:4b")
    base_path = ""
    key_header = None

    def __init__(self):
        super().__init__()
        self.capabilities = ["completion", "tools", "thinking"]
        self.parameters = "temperature 0.6"

    def page(self, path):
        return {
            "/api/version": {"version": "0.33.2"},
            "/api/tags": {"models": [{"name": self.models[0]}, {"name": "nomic-embed-text"}]},
            "/v1/models": {"data": [{"id": id, "owned_by": "library"} for id in self.models]},
            "/api/show": {
                "model_info": {"qwen3.context_length": 40_960},
                "capabilities": self.capabilities,
                "parameters": self.parameters,
            },
        }.get(path)

    def error_body(self, violation):
        return {"error": violation.message}

    def system_prompt(self, request):
        return request.body["messages"][0]["content"]

    def effort(self, request):
        think = request.body.get("think", "thinking" in self.capabilities)
        return {True: "medium", False: "none"}.get(think, think)

    def check(self, request):
        body = request.body
        options = body.get("options", {}) if request.path == "/api/chat" else {}
        if prompt_tokens(request) > options.get("num_ctx", DEFAULT_WINDOW):
            raise Violation("the prompt would be cut")
        if request.path != "/api/chat":
            raise Violation("only the native API is answered here", 404)
        if body.get("think") and "thinking" not in self.capabilities:
            raise Violation(f'"{body["model"]}" does not support thinking')

    def write(self, http, request, step):
        parts = [{"thinking": piece} for piece in halves(step.reasoning)]
        parts += [{"content": piece} for piece in halves(step.text)]
        parts += [
            {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}
            for name, arguments in step.calls
        ]
        blank = {"role": "assistant", "content": ""}
        counts = {"prompt_eval_count": prompt_tokens(request), "eval_count": 20}
        lines = [{"message": blank | part, "done": False} for part in parts]
        lines.append(
            {"message": blank, "done": True, "done_reason": step.finish or "stop"} | counts
        )
        http.start(200, {"Content-Type": "application/x-ndjson"})
        for line in lines:
            http.wfile.write(f"{json.dumps({'model': request.body['model']} | line)}\n".encode())
