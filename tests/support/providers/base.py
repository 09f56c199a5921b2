import json
from collections import deque
from dataclasses import dataclass

from hermesish.llm import tokens
from tests.support import SUMMARY
from tests.support.server import JOBS, Loopback, Raw, Say

KEY = "a-key-for-tests"
LITTLE_THOUGHT = ("none", "minimal", "low")


class Violation(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.message, self.status = message, status


@dataclass
class Received:
    path: str
    headers: dict
    body: dict
    job: str = ""
    """chat, summary, or one of JOBS."""

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class StandIn(Loopback):
    """A provider's API. Subclasses give `check`, `system_prompt`, `effort` and `write`."""

    prefix = ""
    models = ()
    """The model to chat with, then a cheaper one."""
    base_path = "/v1"
    key_header = "Authorization"

    def __init__(self):
        super().__init__()
        self.url = self.root + self.base_path
        self.accepted = []
        self.violations = []
        self.steps = deque()
        self.memories = []

    def settings(self, which=0):
        name = f"{self.prefix}/{self.models[which]}"
        return {"name": name, "api_base": self.url, "api_key_env": "STAND_IN_KEY"}

    def script(self, *steps):
        self.steps.extend(Say(step) if isinstance(step, str) else step for step in steps)

    def sent(self, job="chat"):
        return [request for request in self.accepted if request.job == job]

    def page(self, path):
        """The answer of an endpoint that runs no model, if this is one."""

    def error_body(self, violation):
        return {"error": {"message": violation.message, "type": "invalid_request_error"}}

    def answer(self, http, body):
        if (page := self.page(http.path)) is not None:
            return http.send_json(page)
        if body is None:
            return http.send_json({}, 404)
        request = Received(http.path, dict(http.headers), body)
        try:
            if self.key_header and KEY not in http.headers.get(self.key_header, ""):
                raise Violation("Invalid API key", 401)
            self.check(request)
        except Violation as violation:
            self.violations.append(violation.message)
            return http.send_json(self.error_body(violation), violation.status)
        system = self.system_prompt(request)
        job = next((name for name, start in JOBS.items() if system.startswith(start)), None)
        request.job = job or ("chat" if body.get("tools") else "summary")
        self.accepted.append(request)
        step = self._step_for(request)
        if isinstance(step, Raw):
            http.start(step.status, {"Content-Type": "application/json"} | step.headers)
            return http.wfile.write(step.body.encode())
        return self.write(http, request, step)

    def _step_for(self, request):
        if request.job == "chat":
            return self.steps.popleft() if self.steps else Say("Noted.")
        if self.effort(request) not in LITTLE_THOUGHT:
            # Thought counts against the output limit, and here it takes all of it.
            return Say(reasoning="Let me think about this at length.", finish="length")
        if request.job == "extract":
            return Say(json.dumps({"memories": self.memories}))
        return Say(SUMMARY if request.job == "summary" else "{}")

    def call_id(self, index):
        return f"call_{self.prefix}_{len(self.accepted)}_{index}"


def prompt_tokens(request):
    return tokens.count(request.text)


def halves(text):
    """A text in two streamed pieces."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def send_events(http, events, named=False):
    http.start(200, {"Content-Type": "text/event-stream"})
    for event in events:
        name = f"event: {event['type']}\n" if named else ""
        data = event if isinstance(event, str) else json.dumps(event)
        http.wfile.write(f"{name}data: {data}\n\n".encode())
