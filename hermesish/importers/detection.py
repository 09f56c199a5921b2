"""Tells which program wrote a file or folder, from the start of its files."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers.export_archive import READ_ERRORS, streams

_SAMPLE_BYTES = 100_000
_FILES_PER_PATTERN = 5
_FILE_PATTERNS = (
    "state.db",
    "conversations*.json",
    "*.jsonl",
    "*/*.jsonl",
    "projects/*/*.jsonl",
    "agents/*/sessions/*.jsonl*",
    "agents/*/agent/*.sqlite",
    "sessions/*/*/*/rollout-*.jsonl",
    "*/*/*/rollout-*.jsonl",
)
# Quotes inside a JSON string are escaped, so a message's text cannot match these.
_SIGNATURES = {
    "hermes": rb"(?s)\ASQLite format 3.*parent_session_id",
    "openclaw": rb'(?s)\ASQLite format 3.*transcript_events|\A\{"type": ?"session", ?"version":',
    "claude-code": rb'"parentUuid":',
    "codex": rb'"type": ?"session_meta"',
    "chatgpt": rb'"mapping": ?\{',
    "claude": rb'"chat_messages": ?\[',
    "chat": rb'\A\[?\s*\{[^{}]*"role":',
}


def check_source(source: str, path: Path) -> None:
    """Refuse a path that another built-in importer is for, and name that one."""
    if source not in _SIGNATURES:
        return
    found = sources_of(path)
    # A folder may hold stray chat files beside a program's notes.
    others = sorted(found if path.is_file() else found - {"chat"})
    if others and source not in found:
        raise UsageError(
            f"{path} is not for `import {source}`. "
            f"Run: hermesish import {others[0]} {shlex.quote(str(path))}"
        )


def newest_export(folder: Path, source: str) -> Path | None:
    files = filter(Path.is_file, folder.glob("*.zip"))
    newest_first = sorted(files, key=lambda file: file.stat().st_mtime, reverse=True)
    return next((file for file in newest_first if source in sources_of(file)), None)


def sources_of(path: Path) -> set[str]:
    return {
        source
        for sample in _samples(path)
        for source, signature in _SIGNATURES.items()
        if re.search(signature, sample)
    }


def _samples(path: Path) -> Iterator[bytes]:
    groups = (islice(path.glob(pattern), _FILES_PER_PATTERN) for pattern in _FILE_PATTERNS)
    for file in [path] if path.is_file() else [file for group in groups for file in group]:
        # RuntimeError is for a zip with a password.
        with suppress(*READ_ERRORS, OSError, RuntimeError):
            yield from (stream.read(_SAMPLE_BYTES) for stream, _ in islice(streams(file), 1))
