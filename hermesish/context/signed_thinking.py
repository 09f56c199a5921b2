"""Claude signs each thinking block over all that came before it, and refuses it after a change.

A reply is logged with a hash of its request. Its blocks are sent back only while the request
still starts in the same way. Leaving blocks out is valid as long as all later ones go too, which
follows from hashing the blocks that stay.
"""

import hashlib
import json

from hermesish.llm.types import Request

EXPECTED_PREFIX = "expected_prefix"
"""A key on an assistant message while a request is being built. It is never sent."""


def prefix_hash(request: Request, reply_text: str) -> str:
    prefix = _Prefix(request)
    for message in request.messages:
        prefix.add(message)
    return prefix.hash_with(reply_text)


def drop_stale_thinking(request: Request) -> None:
    if not any(EXPECTED_PREFIX in message for message in request.messages):
        return
    prefix = _Prefix(request)
    for message in request.messages:
        expected = message.pop(EXPECTED_PREFIX, None)
        if expected and expected != prefix.hash_with(message["content"]):
            message.pop("thinking_blocks", None)
        prefix.add(message)


class _Prefix:
    def __init__(self, request: Request) -> None:
        self._hash = hashlib.sha256()
        self.add(request.tools)

    def add(self, part: object) -> None:
        self._hash.update(json.dumps(part, sort_keys=True).encode())

    def hash_with(self, reply_text: str) -> str:
        """The reply's own text counts, since a block may have been written after some of it."""
        whole = self._hash.copy()
        whole.update(json.dumps(reply_text).encode())
        return whole.hexdigest()[:16]
