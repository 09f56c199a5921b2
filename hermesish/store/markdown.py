"""The user's Markdown: core files and daily notes."""

import re
import time
from collections.abc import Callable, Sequence
from datetime import date
from itertools import filterfalse
from pathlib import Path

from hermesish import paths
from hermesish.errors import HermesishError, StorageError
from hermesish.files import MAX_TEXT_BYTES, make_private_folder, read_text, replace_file
from hermesish.store.locks import write_lock
from hermesish.store.merge_conflicts import conflict_problem, without_markers
from hermesish.store.rewrite import editable, require_writable, rewrite
from hermesish.text import COLOUR_CODE, lazy_pattern
from hermesish.text_file import TextFile

TEMPLATE_FILES = ("SOUL.md", "USER.md", "MEMORY.md", "AGENTS.md")
"""The core files that a new workspace starts with. Each is sent whole."""
RULES_FILE = "RULES.md"
REMINDERS_FILE = "REMINDERS.md"
CORE_FILES = (*TEMPLATE_FILES, RULES_FILE, REMINDERS_FILE)
TOPICS_FOLDER = "topics"
DATA_FOLDERS = ("sessions", "journal", "memory", TOPICS_FOLDER, "skills", "strategies", ".history")

FENCE = lazy_pattern(r"\s*(?:```|~~~)[^`]*")
LIST_MARKER = lazy_pattern(
    r"(\s*)(?:>\s*)*(?:[*+]\s|\*(?![^*]*\*(?![)`]))(?!\*)|[-－‐–—−ー＊＋・･•●○◦■□▪◆※①-⑳]"
    r"|[(（]?\d{1,3}[.)．）、](?!\d))\s*(?:\[[ xX]\]\s*)?"
)
INVISIBLE = lazy_pattern(f"[\0\u200b\ufeff]|{COLOUR_CODE.pattern}")

_CODE_OR_COMMENT = lazy_pattern(r"(^```.*?^```|`[^`\n]+`)|<!--(?:(?!<!--).)*?-->\n?", re.S | re.M)
_MAX_LIST_BYTES = 1_000_000
_SAVE_GAP_SECONDS = 0.05


def max_bytes(name: str) -> int:
    """Each line of the two lists is parsed, so they have a lower limit."""
    return _MAX_LIST_BYTES if name in (RULES_FILE, REMINDERS_FILE) else MAX_TEXT_BYTES


def without_comments(text: str) -> str:
    return _CODE_OR_COMMENT.sub(lambda match: match[1] or "", text).strip()


def with_blank_comments(text: str) -> str:
    """Without comments, but with each line at its own number."""
    return _CODE_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)


def as_one_line(entry: str) -> str:
    # An opening comment mark would hide what follows it.
    return " ".join(entry.split()).replace("<!--", "<! --")


class MarkdownFiles:
    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self.root = root
        self._warn = warn
        self._last_read: dict[Path, str] = {}

    def create_missing(self) -> None:
        """Copy the template on first use. A file that the user deletes later stays deleted."""
        if (self.root / "sessions").is_dir():
            return
        try:
            make_private_folder(self.root)
            with write_lock(self.root):
                for source in paths.workspace_template().iterdir():
                    target = self.root / source.name
                    if source.is_file() and not target.exists() and not target.is_symlink():
                        replace_file(target, source.read_bytes())
                for folder in ("memory", "sessions"):
                    make_private_folder(self.root / folder)
        except OSError as error:
            raise StorageError("create the workspace", self.root, error) from error

    def read(self, path: Path) -> str:
        """The text without comments. While a file is unreadable, its last version is used."""
        return without_comments(self.read_with_comments(path) or "")

    def read_with_comments(self, path: Path) -> str | None:
        """None if the file is unreadable, and has been from the start."""
        try:
            file = self._read_after_save(path)
        except FileNotFoundError:
            if path.is_symlink():
                self._warn(f"{path} links to a file that is missing, so it is left out.")
            self._last_read.pop(path, None)
            return ""
        except HermesishError as error:
            if path not in self._last_read:
                self._warn(f"{error} It is left out until then.")
                return None
            self._warn(f"{error} Its last readable version is used instead.")
            return self._last_read[path]
        if file.damaged:
            self._warn(f"{path} has bytes that are not UTF-8; the rest was read. Save it as UTF-8.")
        text = file.text
        if problem := conflict_problem(text):
            self._warn(f"{path} {problem} Until then, both sides are used.")
            text = without_markers(text)
        self._last_read[path] = text
        return text

    def _read_after_save(self, path: Path) -> TextFile:
        """Editors rename or empty a file for a moment while they save it."""
        if self._last_read.get(path):
            for _ in range(3):
                if path.exists() and path.stat().st_size:
                    break
                time.sleep(_SAVE_GAP_SECONDS)
        return read_text(path, max_bytes(path.name))

    def note_path(self, day: date) -> Path:
        return self.root / "memory" / f"{day.isoformat()}.md"

    def add_to_note(self, day: date, heading: str, entries: Sequence[str]) -> int:
        """Append the entries that the day's note lacks, and say how many that was."""
        path, new, left_out = self.note_path(day), list[str](), list[str]()
        lines = dict.fromkeys(f"- {as_one_line(entry)}" for entry in entries)

        def with_entries(data: bytes | None) -> bytes | None:
            require_writable(path)
            note = TextFile(f"# {day}\n".encode()) if data is None else editable(path, data)
            present = set(note.text.split("\n"))
            missing = [line for line in lines if line not in present]
            new[:] = filter(note.can_hold, missing)
            left_out[:] = filterfalse(note.can_hold, missing)
            gap = "\n" if note.text.endswith("\n") else "\n\n"
            added = "\n".join([f"## {''.join(filter(note.can_hold, heading))}", "", *new])
            return note.encode(f"{note.text}{gap}{added}\n") if new else data

        rewrite(self.root, path, with_entries)
        for line in left_out:
            self._warn(f"{path} is in an encoding that cannot hold “{line}”. Save it as UTF-8.")
        return len(new)
