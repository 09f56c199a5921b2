"""Chat files as conversations to import."""

import asyncio
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from hermesish.errors import UsageError
from hermesish.importers import Importer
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


def function_importer(name: str, function: Callable[[Path], Coroutine[Any, Any, Any]]) -> Importer:
    """A plugin's importer. Its messages pass through a chat file, and so get the same checks."""

    def run_function(importer: ImportWriter, path: Path) -> None:
        messages = asyncio.run(function(path))
        if not isinstance(messages, list | tuple) or not all(isinstance(m, dict) for m in messages):
            raise UsageError(f"The importer {name} must yield a dict for each message.")
        with tempfile.TemporaryDirectory(prefix="hermesish-import-") as folder:
            with (file := Path(folder, "messages.jsonl")).open("w") as lines:
                for message in messages:
                    session = f"{name}-{message.get('session', path.stem)}"
                    line = json.dumps(message | {"session": session}, skipkeys=True, default=str)
                    print(line, file=lines)
            os.utime(file, (path.stat().st_mtime,) * 2)  # The time of undated messages.
            try:
                run(importer, file)
            except UsageError as error:
                raise UsageError(str(error).replace(str(file), f"The output of {name}")) from None

    return Importer(run_function)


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
