"""Claude's Messages API.

The prefix check and its error:
https://platform.claude.com/docs/en/build-with-claude/preserved-thinking ("What counts as an edit")
https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/fix-bound-to-a-different-conversation
Which models can stop thinking, and the form of a call's id: litellm's model table, and its
llms/anthropic/common_utils.py.
"""

import json
import re
import secrets

from tests.support.providers.base import StandIn, Violation, halves, prompt_tokens, send_events

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


def blocks_of(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{key: block[key] for key in block if key != "cache_control"} for block in blocks]


class Anthropic(StandIn):
    prefix = "anthropic"
    models = ("claude-sonnet-5-5", "claude-haiku-5-5")
    base_path = ""
    key_header = "x-api-key"

    def __init__(self):
        super().__init__()
        self.signed = {}
        """By signature: the block's text, what came before it, and the block before it."""

    def error_body(self, violation):
        return {"type": "error"} | super().error_body(violation)

    def system_prompt(self, request):
        return "".join(block["text"] for block in blocks_of(request.body.get("system", [])))

    def effort(self, request):
        if request.body.get("thinking", {}).get("type") in ("disabled", "between_tools"):
            return "none"
        return request.body.get("output_config", {}).get("effort", "high")

    def check(self, request):
        body = request.body
        if body["model"] == "claude-sonnet-5-5" and body.get("thinking") == {"type": "disabled"}:
            raise Violation('"thinking.type.disabled" is not supported for this model.')
        waiting = set()
        for message in body["messages"]:
            blocks = blocks_of(message["content"])
            if waiting != {block["tool_use_id"] for block in blocks if "tool_use_id" in block}:
                raise Violation("`tool_use` ids were found without `tool_result` blocks.")
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
            if not all(re.fullmatch(r"[\w-]+", id) for id in waiting):
                raise Violation("tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
        self._walk(body)

    def _walk(self, body):
        """Checks each thinking block. Returns all else in the request, and the last signature."""
        before = [blocks_of(body.get("system", [])), blocks_of(body.get("tools", []))]
        previous = None
        for position, message in enumerate(body["messages"]):
            for index, block in enumerate(blocks_of(message["content"])):
                if block["type"] != "thinking":
                    before.append((message["role"], block))
                    continue
                where = f"messages.{position}.content.{index}"
                if set(block) != {"type", "thinking", "signature"}:
                    raise Violation(f"{where}.thinking: Extra inputs are not permitted")
                invalid = f"{where}: Invalid `signature` in `thinking` block"
                text, prefix, follows = self.signed.get(block["signature"], (None, None, None))
                if text != block["thinking"]:
                    raise Violation(invalid)
                # Blocks may be left out from the start, but not from between others.
                is_stale = prefix != before or previous not in (None, follows)
                if is_stale and body["model"] in self.models:  # Older ones make no such check.
                    raise Violation(f"{invalid}. The block is bound to a different conversation.")
                previous = block["signature"]
        return before, previous

    def write(self, http, request, step):
        """Thinks first, and again before each call, as the 5.5 models may."""
        before, previous = self._walk(request.body)
        blocks = [{"type": "thinking", "thinking": step.reasoning}] if step.reasoning else []
        blocks += [{"type": "text", "text": step.text}] if step.text else []
        for index, (name, arguments) in enumerate(step.calls):
            blocks += [{"type": "thinking", "thinking": ""}] if step.reasoning else []
            call = {"type": "tool_use", "id": self.call_id(index), "name": name}
            blocks.append(call | {"input": arguments})
        usage = {"input_tokens": prompt_tokens(request), "output_tokens": 1}
        usage |= {"cache_read_input_tokens": step.cached, "cache_creation_input_tokens": 50}
        message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
        events = [{"type": "message_start", "message": message}]
        for index, block in enumerate(blocks):
            if block["type"] == "thinking":
                signature = block["signature"] = secrets.token_hex(8)
                self.signed[signature] = (block["thinking"], list(before), previous)
                previous = signature
            else:
                before.append(("assistant", block))
            events += [event | {"index": index} for event in _events_of(block)]
        reason = _STOP_REASONS.get(step.finish, "tool_use" if step.calls else "end_turn")
        end = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
        events += [{"type": "message_delta"} | end, {"type": "message_stop"}]
        send_events(http, events, named=True)


def _events_of(block):
    kind = block["type"]
    if kind == "tool_use":
        start = block | {"input": {}}
        pieces = halves(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    else:
        start = {"type": kind, kind: ""}
        deltas = [{"type": f"{kind}_delta", kind: piece} for piece in halves(block[kind])]
    if kind == "thinking":
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    yield {"type": "content_block_start", "content_block": start}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}
