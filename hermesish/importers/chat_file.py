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
from hermesish.importers.detection import check_source
from hermesish.importers.parsing import mtime
from hermesish.importers.writer import ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.chat_file import ChatLine, read_chat

_LINES_PER_BATCH = 50_000


def run(writer: ImportWriter, path: Path) -> None:
    in_folder = (file for file in path.glob("*.json*") if ".probes." not in file.name)
    files = [path] if path.is_file() else sorted(in_folder)
    try:
        if not files:
            raise UsageError(f"{path} holds no chat files.")
        # Read through first, so that a bad line stops it before anything is written.
        total, done = sum(1 for file in files for _ in read_chat(file)), 0
    except UsageError:
        check_source("chat", path)
        raise
    for file in files:
        writer.next_file()
        lines = read_chat(file, writer.counts.skipped)
        while batch := list(islice(lines, _LINES_PER_BATCH)):
            for chat, numbers in numbered_chats(file, batch):
                writer.add_chat(chat)
                writer.progress((done := done + len(numbers)) / total)


def function_importer(name: str, function: Callable[[Path], Coroutine[Any, Any, Any]]) -> Importer:
    """A plugin's importer. Its messages pass through a chat file, and so get the same checks."""

    def run_function(writer: ImportWriter, path: Path) -> None:
        messages = asyncio.run(function(path))
        if not isinstance(messages, list | tuple) or not all(isinstance(m, dict) for m in messages):
            raise UsageError(f"The importer {name} must yield a dict for each message.")
        with tempfile.TemporaryDirectory(prefix="hermesish-import-") as folder:
            with (file := Path(folder, "messages.jsonl")).open("w") as lines:
                for message in messages:
                    session = message.get("session")
                    session = f"{name}-{path.stem if session is None else session}"
                    line = json.dumps(message | {"session": session}, skipkeys=True, default=str)
                    print(line, file=lines)
            os.utime(file, (path.stat().st_mtime,) * 2)  # The time of undated messages.
            try:
                run(writer, file)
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
    for session, group in sessions.items():
        messages = [ImportedMessage(line.role, line.text, line.time, line.name) for line in group]
        numbers = [line.number for line in group]
        yield ImportedChat(session, messages, mtime(path), in_parts=True), numbers
