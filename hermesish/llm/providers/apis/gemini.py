"""Gemini's streamGenerateContent."""

import json
import re
from collections.abc import Iterator
from itertools import count, groupby

from hermesish.llm.model_table import table_row
from hermesish.llm.providers.apis import base
from hermesish.llm.providers.apis.base import Api, EventReader, chunk, without_empty
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.providers.stored_reasoning import without_signature
from hermesish.llm.types import Json, Request

# Google's stand-in for the signature of a call that another model made, in base64.
_NO_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
# The rest, such as SAFETY and RECITATION, are its filters.
_ORDINARY_END = "STOP|.*UNSPECIFIED|MALFORMED.*|.*TOOL_CALLS?|MISSING_THOUGHT_SIGNATURE"


class GenerateContent(Api):
    @property
    def _is_before_3(self) -> bool:
        """Those take no ids of calls, need no signatures, and think by a budget of tokens."""
        return re.match(r"gemini-([12]\b|exp|gemma)", self.id) is not None

    def url(self, address: str) -> str:
        return f"{address}/models/{self.id}:streamGenerateContent?alt=sse"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key or ""}

    def body(self, request: Request, capabilities: Capabilities) -> Json | None:
        effort, row = capabilities.effort_for(request), table_row(self.info.name)
        has_levels = row.get("supports_reasoning") and not self._is_before_3
        if effort and not (has_levels and effort in base.COMMON_EFFORTS):
            return None
        if not self.id.startswith("gemini-") or (row and not row.get("supports_system_messages")):
            return None
        if capabilities.response_format(request) or not base.has_plain_tools(request):
            return None
        names: dict[str, str] = {}
        contents = [
            {
                "role": "model" if role == "assistant" else "user",
                "parts": [part for message in group for part in self._parts(message, names)],
            }
            for role, group in groupby(request.messages, lambda message: message["role"])
        ]
        has_system = request.messages[0]["role"] == "system"
        functions = [tool["function"] for tool in request.tools]
        return without_empty(
            system_instruction={"parts": contents.pop(0)["parts"]} if has_system else None,
            contents=contents,
            tools=functions and [{"function_declarations": functions}],
            generationConfig=without_empty(
                max_output_tokens=request.max_tokens,
                thinkingConfig=effort and {"thinkingLevel": effort, "includeThoughts": True},
            ),
        )

    def _parts(self, message: Json, names: dict[str, str]) -> Iterator[Json]:
        """`names` gains the tool of each call, by id: a result is sent under that name."""
        text, pictures = base.text_and_pictures(message)
        if id := message.get("tool_call_id"):
            result = {"name": names[id], "response": {"content": text}}
            yield {"function_response": result | self._id_field(id)}
            return
        yield from ({"inline_data": {"data": data, "mime_type": kind}} for kind, data in pictures)
        calls = message.get("tool_calls", ())
        if text:
            signatures = message.get("provider_specific_fields", {}).get("thought_signatures", ())
            is_own = signatures and not any(map(_signature_of, calls))
            yield without_empty(text=text, thoughtSignature=signatures[0] if is_own else None)
        for index, call in enumerate(calls):
            name = names[call["id"]] = call["function"]["name"]
            function = {"name": name, "args": json.loads(call["function"]["arguments"])}
            default = None if index or self._is_before_3 else _NO_SIGNATURE
            yield without_empty(
                function_call=function | self._id_field(call["id"]),
                thoughtSignature=_signature_of(call) or default,
            )

    def _id_field(self, id: str) -> Json:
        return {} if self._is_before_3 else {"id": without_signature(id)}

    def event_reader(self) -> EventReader:
        call_numbers = count()
        return lambda event: _read(event, call_numbers)


def _signature_of(call: Json) -> str | None:
    return call.get("provider_specific_fields", {}).get("thought_signature") or None


def _read(event: Json, call_numbers: Iterator[int]) -> Iterator[Json]:
    if usage := event.get("usageMetadata"):
        written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
        cached = usage.get("cachedContentTokenCount", 0)
        yield base.usage_chunk(usage.get("promptTokenCount", 0), written, cached)
    if event.get("promptFeedback", {}).get("blockReason"):
        yield chunk("content_filter")
    for candidate in event.get("candidates", ())[:1]:
        for part in candidate.get("content", {}).get("parts", ()):
            if signature := part.get("thoughtSignature"):
                yield chunk(provider_specific_fields={"thought_signatures": [signature]})
            if call := part.get("functionCall"):
                yield base.call_chunk(
                    next(call_numbers),
                    call.get("id", ""),
                    call["name"],
                    json.dumps(call.get("args", {}), ensure_ascii=False),
                    provider_specific_fields=without_empty(thought_signature=signature),
                )
            elif part.get("thought"):
                yield chunk(reasoning=part.get("text"))
            else:
                yield chunk(content=part.get("text"))
        if (reason := candidate.get("finishReason")) in ("MAX_TOKENS", "CONTINUATION"):
            yield chunk("length")
        elif reason:
            yield chunk("stop" if re.fullmatch(_ORDINARY_END, reason) else "content_filter")
