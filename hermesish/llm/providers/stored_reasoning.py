"""The signed or encrypted reasoning that a provider requires in later requests."""

from itertools import groupby

from hermesish.llm.types import Json

# Gemini's signatures, and our record or litellm's of the order of an OpenAI response's items.
_KEPT_FIELDS = ("thought_signatures", "phase", "item_order", "openai_responses_replay")
_TEXT_KEYS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ReasoningCollector:
    """Joins the streamed pieces into the `provider_data` of a reply."""

    def __init__(self) -> None:
        self._blocks: list[Json] = []
        self._items: dict[str, Json] = {}
        self._details: list[Json] = []
        self._fields: Json = {}

    def add(self, delta: Json, calls_so_far: int) -> None:
        for piece in delta.get("thinking_blocks") or ():
            self._add_block(piece, calls_so_far)
        for item in delta.get("reasoning_items") or ():
            # Nothing is stored at OpenAI, so an item without its content could not be looked up.
            if item.get("encrypted_content"):
                self._items[item["id"]] = item
        for piece in delta.get("reasoning_details") or ():
            self._add_detail(piece)
        fields = delta.get("provider_specific_fields") or {}
        self._fields |= {key: fields[key] for key in _KEPT_FIELDS if fields.get(key)}

    def provider_data(self) -> Json:
        data = {
            "thinking_blocks": [block for block in self._blocks if _is_closed(block)],
            "reasoning_items": list(self._items.values()),
            "reasoning_details": self._details,
            "provider_specific_fields": self._fields,
        }
        return {key: value for key, value in data.items() if value}

    def _add_block(self, piece: Json, calls_so_far: int) -> None:
        """Claude's text comes in pieces, and a signature closes the block."""
        offsets = {"text_offset": piece.get("text_offset"), "call_offset": calls_so_far}
        position = {key: value for key, value in offsets.items() if value}
        if piece.get("type") != "thinking":
            self._blocks.append({k: v for k, v in piece.items() if k not in offsets} | position)
            return
        if not self._blocks or _is_closed(self._blocks[-1]):
            self._blocks.append({"type": "thinking", "thinking": ""} | position)
        block, text = self._blocks[-1], piece.get("thinking") or ""
        if signature := piece.get("signature"):
            block["signature"] = signature
            if text == block["thinking"]:  # The closing piece may repeat the whole text.
                return
        block["thinking"] += text

    def _add_detail(self, piece: Json) -> None:
        """OpenRouter streams a text or a summary in pieces, and an encrypted entry whole."""
        key, last = _TEXT_KEYS.get(piece.get("type", "")), (self._details or [{}])[-1]
        same_entry = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if not (key and same_entry) or last.get("signature"):
            self._details.append(dict(piece))
            return
        text = (last.get(key) or "") + (piece.get(key) or "")
        last |= {name: value for name, value in piece.items() if value} | {key: text}


def without_signature(call_id: str) -> str:
    """litellm appends Gemini's signature to a call's id, which makes it too long for others."""
    return call_id.partition("__thought__")[0]


def in_written_order(message: Json) -> list[Json]:
    """A reply, split wherever Claude thought again after a tool call.

    A message's thinking is sent before all its calls, but consecutive assistant messages are
    joined into one turn, which restores the order that the signatures cover.
    """
    blocks = message.get("thinking_blocks") or []
    if not any("call_offset" in block for block in blocks):
        return [message]
    starts: list[tuple[int, int, list[Json]]] = [(0, 0, [])]
    for offset, group in groupby(blocks, lambda block: block.get("call_offset", 0)):
        run = list(group)
        starts.append((offset, run[0].get("text_offset", 0) if offset else 0, run))
    text, calls = message["content"], message.get("tool_calls", [])
    ends = [*starts[1:], (len(calls), len(text), [])]
    parts = []
    for (first_call, start, run), (last_call, end, _) in zip(starts, ends, strict=True):
        part = {
            "content": text[start:end],
            "thinking_blocks": [_with_rebased_offset(block, start) for block in run],
            "tool_calls": calls[first_call:last_call],
        }
        if filled := {key: value for key, value in part.items() if value}:
            parts.append({"role": "assistant"} | filled)
    return parts


def _with_rebased_offset(block: Json, characters: int) -> Json:
    kept = {key: value for key, value in block.items() if key != "call_offset"}
    return kept | {"text_offset": block.get("text_offset", 0) - characters}


def _is_closed(block: Json) -> bool:
    return block.get("type") != "thinking" or "signature" in block
