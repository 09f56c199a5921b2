"""Whether a file is still as the model last saw it. The log holds that, so it survives a resume."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from hermesish.paths import find_typed_path
from hermesish.schema.events import Message


def seen_entry(path: Path, text: str) -> dict[str, str]:
    """For `Message.seen_files`. Both are hashed, so that an erase has nothing to find there."""
    return {_hash(str(path)): _hash(text)}


def changed_since_seen(path: Path, text: str, messages: Sequence[Message], folder: Path) -> bool:
    """False too for a file that was never read, written or attached."""
    key = _hash(str(path))
    for message in reversed(messages):
        if key in message.seen_files:
            return message.seen_files[key] != _hash(text)
        for file in message.attachments:
            if find_typed_path(folder, file.path).resolve() == path:
                return file.text != text
    return False


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
