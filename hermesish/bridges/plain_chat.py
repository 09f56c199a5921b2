"""Chat files as conversations to import."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from hermesish.bridges.importer import Chat, Said
from hermesish.store.chat_file import ChatLine, read_chat


def numbered_chats(path: Path) -> Iterator[tuple[Chat, list[int]]]:
    """Each session, with the numbers that its messages have in the file."""
    sessions: dict[str, list[ChatLine]] = defaultdict(list)
    for line in read_chat(path):
        sessions[line.session].append(line)
    modified = datetime.fromtimestamp(int(path.stat().st_mtime), UTC).astimezone()
    for session, lines in sessions.items():
        messages = [Said(it.role, it.text, it.time, it.name) for it in lines]
        yield Chat(session, messages, modified), [it.number for it in lines]
