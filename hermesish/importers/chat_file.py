"""Chat files as conversations to import."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers.parsing import modified
from hermesish.importers.writer import ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.chat_file import ChatLine, read_chat

_AT_A_TIME = 50_000


def run(importer: ImportWriter, path: Path) -> None:
    files = (
        [path]
        if path.is_file()
        else [it for it in sorted(path.glob("*.json*")) if ".probes." not in it.name]
    )
    if not files:
        raise UsageError(f"{path} holds no chat files.")
    # Read through first, so that a bad line stops it before anything is written.
    total, done = sum(1 for file in files for _ in read_chat(file)), 0
    for file in files:
        importer.next_file()
        lines = read_chat(file, importer.counts.skipped)
        while some := list(islice(lines, _AT_A_TIME)):
            for chat, numbers in numbered_chats(file, some):
                importer.add_chat(chat)
                importer.progress((done := done + len(numbers)) / total)


def numbered_chats(
    path: Path, lines: Iterable[ChatLine] | None = None
) -> Iterator[tuple[ImportedChat, list[int]]]:
    """Each session, with the numbers that its messages have in the file."""
    sessions: dict[str, list[ChatLine]] = defaultdict(list)
    for line in read_chat(path) if lines is None else lines:
        sessions[line.session].append(line)
    for session, said in sessions.items():
        messages = [ImportedMessage(it.role, it.text, it.time, it.name) for it in said]
        yield (
            ImportedChat(session, messages, modified(path), in_parts=True),
            [it.number for it in said],
        )
