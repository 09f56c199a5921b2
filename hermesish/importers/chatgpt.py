"""A ChatGPT export: conversations.json, in a zip or a folder, read a conversation at a time."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import ijson

from hermesish.errors import UsageError
from hermesish.importers.parsing import as_dict, content_text, local_time, mtime
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record

# A large export is split into numbered files.
_NAME = re.compile(r"(?:.*/)?conversations(?:-\d+)?\.json")
_CITATION = re.compile("\ue200.*?\ue201")


def run(writer: ImportWriter, path: Path) -> None:
    found = 0
    try:
        for stream, size in _streams(path):
            if stream.read(3) != codecs.BOM_UTF8:
                stream.seek(0)
            for conversation in map(as_dict, ijson.items(stream, "item", use_float=True)):
                if "mapping" in conversation:
                    found += 1
                    writer.add_chat(_chat(conversation, path, writer.counts))
                writer.progress(stream.tell() / max(1, size))
    except (ijson.JSONError, UnicodeDecodeError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        cause = str(error).split("\n")[0]
        raise UsageError(
            f"{path} is damaged after {found} conversations, which are kept ({cause}). "
            "Download the export again."
        ) from error
    if not found:
        raise UsageError(f"{path} holds no conversations.json with ChatGPT's conversations.")


def _streams(path: Path) -> Iterator[tuple[IO[bytes], int]]:
    if path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)):
        with zipfile.ZipFile(path) as archive:
            for member in (info for info in archive.infolist() if _NAME.fullmatch(info.filename)):
                with archive.open(member) as stream:
                    yield stream, member.file_size
        return
    for file in [path] if path.is_file() else sorted(path.glob("conversations*.json")):
        with file.open("rb") as stream:
            yield stream, file.stat().st_size


def _chat(conversation: Record, path: Path, counts: ImportCounts) -> ImportedChat:
    nodes = {id: as_dict(node) for id, node in as_dict(conversation["mapping"]).items()}
    at, branch = str(conversation.get("current_node") or next(reversed(nodes), "")), {}
    while at in nodes and at not in branch:
        branch[at] = as_dict(nodes[at].get("message"))
        at = str(nodes[at].get("parent"))
    others = [id for id, node in nodes.items() if node.get("message") and id not in branch]
    counts.skipped["message on an abandoned branch"] += len(others)
    messages = []
    for message in filter(None, reversed(branch.values())):
        role, content = as_dict(message.get("author")).get("role"), as_dict(message.get("content"))
        is_hidden = as_dict(message.get("metadata")).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type", "text") in ("text", "multimodal_text")
        is_spoken = is_text and not is_hidden and (message.get("recipient") or "all") == "all"
        if role in ("user", "assistant") and is_spoken:
            text = _CITATION.sub("", content_text(content.get("parts")))
            messages.append(ImportedMessage(role, text, local_time(message.get("create_time"))))
        else:
            counts.skipped["system, tool or hidden message"] += 1
    started = local_time(conversation.get("create_time")) or mtime(path)
    id = conversation.get("conversation_id") or conversation.get("id") or int(started.timestamp())
    title = str(conversation.get("title") or "")
    return ImportedChat(f"chatgpt-{id}", messages, started, title, may_be_copied=True)


def newest_export(folder: Path) -> Path | None:
    for file in sorted(folder.glob("*.zip"), key=lambda file: file.stat().st_mtime, reverse=True):
        with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(file) as archive:
            if any(map(_NAME.fullmatch, archive.namelist())):
                return file
    return None
