"""The strict server behind other providers' APIs, so that one contract suite covers them all.

Each reads a request into the form of a chat completion, and writes each chunk as its own events.
"""

import json

from tests.support.server import StrictServer


class _Output:
    """Rewrites each complete chunk on its way out. Anything else passes as it is."""

    def __init__(self, file, server):
        self._file, self._server, self._state = file, server, {"calls": {}}

    def __getattr__(self, name):
        return getattr(self._file, name)

    def write(self, data):
        for part in data.decode().replace("\n\n", "\n\n\0").split("\0"):
            try:
                chunk = json.loads(part.removeprefix("data: ")) if part.startswith("data") else None
            except ValueError:
                chunk = None
            if part == "data: [DONE]\n\n":
                events = self._server.ending(self._state) if "finish" in self._state else []
            elif chunk is None:
                self._file.write(part.encode())
                continue
            else:
                events = self._events(chunk)
            self._file.write("".join(map(self._server.line, events)).encode())

    def _events(self, chunk):
        state, (choice,) = self._state, chunk["choices"] or [{"delta": {}}]
        state |= {"usage": chunk["usage"]} if "usage" in chunk else {}
        state |= {"finish": choice["finish_reason"]} if choice.get("finish_reason") else {}
        for piece in choice["delta"].get("tool_calls", ()):
            call = state["calls"].setdefault(piece["index"], piece | {"arguments": ""})
            call["arguments"] += piece["function"]["arguments"]
        return list(self._server.events(choice["delta"], state))


class Translated(StrictServer):
    name = ""
    route = ""

    def answer(self, http, request):
        if self.route in http.path:
            http.path, http.wfile = "/v1/chat/completions", _Output(http.wfile, self)
            messages, tools = self.read(request)
            request = {"model": "chat", "messages": messages}
            request["tools"] = [{"function": tool} for tool in tools]
        return super().answer(http, request)

    def line(self, event):
        return f"data: {json.dumps(event, ensure_ascii=False)}\n\n"


def _counts(state):
    usage = state["usage"]
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    return usage["prompt_tokens"], usage["completion_tokens"], cached


def _whole_calls(state):
    for call in state["calls"].values():
        yield call["id"], call["function"]["name"], json.loads(call["arguments"])


class AsAnthropic(Translated):
    name, route = "anthropic/chat", "/messages"

    def read(self, request):
        return request["messages"], request.get("tools", [])

    def events(self, delta, state):
        def piece(index, **fields):
            return {"type": "content_block_delta", "index": index, "delta": fields}

        if thought := delta.get("reasoning_content"):
            yield piece(0, type="thinking_delta", thinking=thought)
        if text := delta.get("content"):
            yield piece(1, type="text_delta", text=text)
        for call in delta.get("tool_calls", ()):
            index, function = 2 + call["index"], call["function"]
            if "name" in function:
                block = {"type": "tool_use", "id": call["id"], "name": function["name"]}
                yield {"type": "content_block_start", "index": index, "content_block": block}
            yield piece(index, type="input_json_delta", partial_json=function["arguments"])
        if not delta:
            yield {"type": "ping"}

    def ending(self, state):
        read, written, cached = _counts(state)
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached}
        reasons = {"length": "max_tokens", "content_filter": "refusal"}
        delta = {"stop_reason": reasons.get(state["finish"], "end_turn")}
        yield {"type": "message_delta", "delta": delta, "usage": usage | {"output_tokens": written}}


class AsGemini(Translated):
    name, route = "gemini/gemini-chat", ":streamGenerateContent"

    def read(self, request):
        messages = [{"role": one["role"], "content": one["parts"]} for one in request["contents"]]
        return messages, request["tools"][0]["function_declarations"] if "tools" in request else []

    def events(self, delta, state):
        parts = [{"text": delta.get("reasoning_content", ""), "thought": True}]
        parts.append({"text": delta.get("content", "")})
        yield {"candidates": [{"content": {"parts": parts}}]}

    def ending(self, state):
        calls = _whole_calls(state)
        parts = [{"functionCall": {"id": id, "name": n, "args": args}} for id, n, args in calls]
        reason = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}.get(state["finish"], "STOP")
        names = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
        candidate = {"content": {"parts": parts}, "finishReason": reason}
        usage = dict(zip(names, _counts(state), strict=True))
        yield {"candidates": [candidate], "usageMetadata": usage}


class AsResponses(Translated):
    name, route = "openai/gpt-6-sol", "/responses"

    def read(self, request):
        return request["input"], request.get("tools", [])

    def events(self, delta, state):
        for field, kind in (("reasoning_content", "reasoning_summary"), ("content", "output")):
            yield {"type": f"response.{kind}_text.delta", "delta": delta.get(field, "")}
        for call in delta.get("tool_calls", ()):
            place, function = {"output_index": call["index"]}, call["function"]
            if "name" in function:
                item = {"type": "function_call", "call_id": call["id"], "name": function["name"]}
                yield {"type": "response.output_item.added", "item": item} | place
            arguments = {"delta": function["arguments"]}
            yield {"type": "response.function_call_arguments.delta"} | arguments | place

    def ending(self, state):
        read, written, cached = _counts(state)
        usage = {"input_tokens": read, "output_tokens": written}
        response = {"usage": usage | {"input_tokens_details": {"cached_tokens": cached}}}
        reasons = {"length": "max_output_tokens", "content_filter": "content_filter"}
        if reason := reasons.get(state["finish"]):
            response["incomplete_details"] = {"reason": reason}
        yield {"type": f"response.{'incomplete' if reason else 'completed'}", "response": response}


class AsOllama(Translated):
    name, route = "ollama_chat/chat", "/api/chat"

    def read(self, request):
        return request["messages"], [tool["function"] for tool in request.get("tools", [])]

    def line(self, event):
        return f"{json.dumps(event, ensure_ascii=False)}\n"

    def events(self, delta, state):
        thought = delta.get("reasoning_content", "")
        yield {"message": {"content": delta.get("content", ""), "thinking": thought}}

    def ending(self, state):
        calls = _whole_calls(state)
        calls = [{"id": id, "function": {"name": n, "arguments": args}} for id, n, args in calls]
        counts = dict(zip(("prompt_eval_count", "eval_count"), _counts(state), strict=False))
        ending = {"done": True, "done_reason": state["finish"]}
        yield {"message": {"tool_calls": calls}} | ending | counts
