"""What the draft could be completed to: a slash command, or a file after @."""

import asyncio
import os
import time
from itertools import islice
from pathlib import Path

from msgspec import Struct

from hermesish.agent import Agent
from hermesish.commands.dispatch import COMMANDS
from hermesish.commands.tool_commands import skill_command
from hermesish.paths import composed, find_typed_path
from hermesish.text import lazy_pattern
from hermesish.threads import in_daemon_thread
from hermesish.tui.file_search import FileSearch

_COMMAND = lazy_pattern(r"/[\w-]*")
_FILE = lazy_pattern(r"(?<![A-Za-z0-9_.@＠/-])[@＠]((?:\\ |\S)*)$")
_MAX_FILES = 50
_LISTING_LIFE_SECONDS = 2


class Completion(Struct, frozen=True):
    replaces: int
    """How many characters before the cursor."""
    text: str
    label: str
    detail: str = ""


def command_completions(draft: str, before_cursor: str, agent: Agent) -> list[Completion]:
    if not _COMMAND.fullmatch(draft) or before_cursor != draft:
        return []
    skills = agent.workspace.skills.all()
    commands = COMMANDS | {name: skill_command(skills[name]) for name in skills} | COMMANDS
    return [
        Completion(len(draft), f"/{name}{' ' if entry.arguments else ''}", entry.usage, entry.help)
        for name, entry in commands.items()
        if name.startswith(draft[1:])
    ]


def typed_path(before_cursor: str) -> str | None:
    """What follows the @ of the word at the cursor, if it has one."""
    match = _FILE.search(before_cursor[-1000:])
    return match[1] if match else None


class FileCompleter:
    """The project is listed in a thread, first when an @ is typed and again for a later one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._search: FileSearch | None = None
        self._listing: asyncio.Task[None] | None = None
        self._listed_at = -float("inf")

    def list_again(self) -> None:
        if self._listing is None and time.monotonic() - self._listed_at > _LISTING_LIFE_SECONDS:
            self._listing = asyncio.create_task(self._list())

    async def _list(self) -> None:
        try:
            self._search = await in_daemon_thread(lambda: FileSearch(self._folder))
        except OSError:  # The folder is gone.
            self._search = None
        self._listing, self._listed_at = None, time.monotonic()

    async def wait_for_listing(self, seconds: float | None) -> bool:
        """False if it is still being taken."""
        if self._listing:
            await asyncio.wait([self._listing], timeout=seconds)
        return self._listing is None

    def exists(self, typed: str) -> bool:
        return os.path.lexists(find_typed_path(self._folder, typed.replace("\\ ", " ")))

    async def completions(self, typed: str) -> list[Completion]:
        paths = await in_daemon_thread(lambda: self._find(typed.replace("\\ ", " ")))
        return [_completion(path, len(typed)) for path in paths]

    def _find(self, typed: str) -> list[str]:
        """A folder that is ignored, or outside the project, is listed once its path is typed."""
        search, parent = self._search, typed[: typed.rfind("/") + 1]
        if search is None or (not search.has_folder(parent) and self.exists(parent)):
            return _starting_with(typed, self._folder)
        unlisted = [] if search.is_complete else _starting_with(typed, self._folder)
        return list(dict.fromkeys([*unlisted, *search.find(typed, _MAX_FILES)]))[:_MAX_FILES]


def _completion(path: str, replaces: int) -> Completion:
    text = path.replace(" ", "\\ ") + ("" if path.endswith("/") else " ")
    name_start = path.rfind("/", 0, -1) + 1
    return Completion(replaces, text, path[name_start:], path[:name_start])


def _starting_with(typed: str, folder: Path) -> list[str]:
    parent, slash, start = typed.rpartition("/")
    try:
        with os.scandir(find_typed_path(folder, parent + slash)) as entries:
            matching = (
                entry.name + ("/" if entry.is_dir() else "")
                for entry in entries
                if composed(entry.name).casefold().startswith(composed(start).casefold())
                and (start or not entry.name.startswith("."))
            )
            names = sorted(islice(matching, 1000), key=str.casefold)[:_MAX_FILES]
    except (OSError, RuntimeError, ValueError):
        return []
    return [parent + slash + name for name in names if name.isprintable()]
