"""A strict OpenAI-compatible server on loopback, with scripted replies.

It proves plumbing, never quality. Like a real provider it rejects unpaired tool calls, a second
system message and requests that are over its window.
"""

import hashlib
import json
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hermesish.llm import tokens

JOBS = {
    "extract": "You keep the long-term memory",
    "work": "You keep an assistant's notes on its own work",
    "requests": "You predict when",
    "safety": "You check an assistant's memories",
    "review": "You look after an assistant's two",
    "learn": "You look after an assistant's skills",
}


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    finish: str | None = None
    usage: bool = True
    cached: int = 0
    cut: bool = False
    """End the stream without a finish reason."""
    drip: float = 0
    """Seconds between pieces, for benchmarks."""
    gate: threading.Event | None = None
    """Stay silent until it is set."""
    pause: threading.Event | None = None
    """Send the text, then wait for it before finishing."""


@dataclass
class Raw:
    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Endless:
    """A response that repeats its body until the client hangs up."""

    body: str
    start: str = ""
    seconds_apart: float = 0
    content_type: str = "text/event-stream"
    status: int = 200


def sse(delta, finish=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return f"data: {json.dumps({'id': 'c', 'created': 1, 'choices': choices})}\n\n"


def refuse(status, message, **headers):
    body = json.dumps({"error": {"message": message, "type": "error"}})
    return Raw(status, body, {key.replace("_", "-"): value for key, value in headers.items()})


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def all_text(request):
    return "\n".join(map(text_of, request["messages"]))


def size_of(request):
    calls = [call for message in request["messages"] for call in message.get("tool_calls") or ()]
    parts = [*map(text_of, request["messages"]), *(call["function"]["arguments"] for call in calls)]
    parts += [json.dumps(request["tools"])] if request.get("tools") else []
    return sum(tokens.count(part) + 3 for part in parts)


def find_violation(messages):
    roles = [message["role"] for message in messages]
    if "system" in roles[1:]:
        return "only the first message may be a system message"
    if roles[roles[0] == "system"] != "user" or roles[-1] == "assistant":
        return "a request starts with the user and does not end with the assistant"
    waiting, before = [], None
    for message in messages:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool result without its call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return "a tool call without its result"
        elif role == before or (before, role) == ("tool", "user"):
            return "roles must alternate"
        elif not text_of(message).strip() and not message.get("tool_calls"):
            return "an empty message"
        for call in message.get("tool_calls") or ():
            waiting.append(call["id"])
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                return "tool arguments that are not JSON"
        before = role
    return "a tool call without its result" if waiting else None


class Loopback:
    """An HTTP server on a free port. Subclasses answer."""

    def __init__(self):
        outer = self
        self.closing = threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                with suppress(ConnectionError):
                    outer.answer(self, outer.parse(data))

            do_GET = do_POST = do_HEAD = handle_any

            def start(self, status, headers):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, str(value))
                self.end_headers()

            def send_json(self, value, status=200):
                self.start(status, {"Content-Type": "application/json"})
                self.wfile.write(json.dumps(value).encode())

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def parse(self, data):
        return json.loads(data) if data else None

    def wait_for(self, event):
        while event and not event.wait(0.02) and not self.closing.is_set():
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()


class StrictServer(Loopback):
    def __init__(self):
        super().__init__()
        self.url = f"{self.root}/v1"
        self.windows = defaultdict(lambda: 8192)
        self.token_factor = 1.0
        self.pages = {}
        self.requests = []
        self.headers = []
        self.violations = []
        self.overflows = 0
        self.embedded = []
        self.embedding_gate = None
        self.scripts = defaultdict(deque)
        self.defaults = defaultdict(lambda: lambda request: Say("Noted."))
        for job in JOBS:
            self.defaults[job] = lambda request: Say("[]")

    def script(self, *steps, model="chat"):
        self.scripts[model].extend(Say(step) if isinstance(step, str) else step for step in steps)

    def sent(self, model="chat"):
        return [request for request in self.requests if request["model"] == model]

    @property
    def last(self):
        return all_text(self.sent()[-1])

    def answer(self, http, request):
        if http.path.endswith("/embeddings"):
            self.wait_for(self.embedding_gate)
            self.embedded += request["input"]
            vectors = [list(hashlib.sha256(text.encode()).digest()) for text in request["input"]]
            return http.send_json({"data": [{"embedding": vector} for vector in vectors]})
        if not http.path.endswith("/chat/completions"):
            return http.send_json(
                self.pages.get(http.path, {}), 200 if http.path in self.pages else 404
            )
        # Background jobs get scripts of their own, apart from summaries.
        system = text_of(request["messages"][0])
        job = next((name for name, prefix in JOBS.items() if system.startswith(prefix)), None)
        model = request["model"] = job or request["model"]
        size, window = round(size_of(request) * self.token_factor), self.windows[model]
        if violation := find_violation(request["messages"]):
            self.violations.append(violation)
            step = refuse(400, violation)
        elif size + (request.get("max_tokens") or 0) > window:
            self.overflows += 1
            step = refuse(
                400,
                f"This model's maximum context length is {window} tokens. "
                f"However, your messages resulted in {size} tokens.",
            )
        else:
            self.headers.append(http.headers)
            self.requests.append(request)
            script = self.scripts[model]
            step = script.popleft() if script else self.defaults[model](request)
        if isinstance(step, Raw):
            http.start(step.status, {"Content-Type": "application/json"} | step.headers)
            return http.wfile.write(step.body.encode())
        if isinstance(step, Endless):
            return self._repeat(http, step)
        return self._stream(http, step, size)

    def _repeat(self, http, step):
        http.start(step.status, {"Content-Type": step.content_type})
        http.wfile.write(step.start.encode())
        while not self.closing.wait(step.seconds_apart):
            http.wfile.write(step.body.encode())

    def _stream(self, http, step, size):
        def send(delta=None, finish=None, **extra):
            choices = (
                [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
            )
            chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "choices": choices}
            http.wfile.write(f"data: {json.dumps(chunk | extra, ensure_ascii=False)}\n\n".encode())

        self.wait_for(step.gate)
        http.start(200, {"Content-Type": "text/event-stream"})
        if step.reasoning:
            send({"role": "assistant", "reasoning_content": step.reasoning})
        stride = 7 if step.drip else max(7, len(step.text) // 20)
        for start in range(0, len(step.text), stride):
            send({"role": "assistant", "content": step.text[start : start + stride]})
            self.closing.wait(step.drip)
        for index, (name, arguments) in enumerate(step.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call = {"index": index, "id": f"call_{len(self.requests)}_{index}", "type": "function"}
            send({"tool_calls": [call | {"function": {"name": name, "arguments": text[:5]}}]})
            if not step.cut:
                send({"tool_calls": [{"index": index, "function": {"arguments": text[5:]}}]})
        self.wait_for(step.pause)
        if step.cut:
            return
        send({}, step.finish or ("tool_calls" if step.calls else "stop"))
        if step.usage:
            written = tokens.count(step.text) + 1
            usage = {
                "prompt_tokens": size,
                "completion_tokens": written,
                "total_tokens": size + written,
            }
            send(usage=usage | {"prompt_tokens_details": {"cached_tokens": step.cached}})
        http.wfile.write(b"data: [DONE]\n\n")
