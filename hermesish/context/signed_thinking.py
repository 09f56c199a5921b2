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
    """The reply's own text counts, since a block may have been written after some of it."""
    parts = (request.tools, *request.messages, reply_text)
    return hashlib.sha256(b"".join(map(_encode, parts))).hexdigest()[:16]


def drop_stale_thinking(request: Request) -> None:
    if not any(EXPECTED_PREFIX in message for message in request.messages):
        return
    prefix = hashlib.sha256(_encode(request.tools))
    for message in request.messages:
        if expected := message.pop(EXPECTED_PREFIX, None):
            with_reply = prefix.copy()
            with_reply.update(_encode(message["content"]))
            if expected != with_reply.hexdigest()[:16]:
                message.pop("thinking_blocks", None)
        prefix.update(_encode(message))


def _encode(part: object) -> bytes:
    return json.dumps(part, sort_keys=True).encode()
