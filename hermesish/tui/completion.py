"""What the draft could be completed to: a slash command, or a file after @."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hermesish.agent import Agent
from hermesish.commands.dispatch import COMMANDS
from hermesish.commands.tool_commands import skill_command
from hermesish.paths import composed, find_typed_path

_COMMAND = re.compile(r"/[\w-]*")
_FILE = re.compile(r"(?<![A-Za-z0-9_.@＠/-])[@＠]((?:\\ |\S)*)$")
_MAX_FILES = 50


@dataclass(frozen=True)
class Completion:
    replaces: int
    """How many characters before the cursor."""
    text: str
    label: str
    detail: str = ""


def completions(draft: str, before_cursor: str, agent: Agent) -> list[Completion]:
    if _COMMAND.fullmatch(draft) and before_cursor == draft:
        skills = agent.workspace.skills.all()
        commands = COMMANDS | {name: skill_command(skills[name]) for name in skills} | COMMANDS
        return [
            Completion(
                len(draft), f"/{name}{' ' if entry.arguments else ''}", entry.usage, entry.help
            )
            for name, entry in commands.items()
            if name.startswith(draft[1:])
        ]
    if match := _FILE.search(before_cursor[-1000:]):
        return _files(match[1], agent.folder)
    return []


def _files(typed: str, folder: Path) -> list[Completion]:
    parent, slash, start = typed.replace("\\ ", " ").rpartition("/")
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
    paths = {name: (parent + slash + name).replace(" ", "\\ ") for name in names}
    return [
        Completion(len(typed), paths[name] + ("" if name.endswith("/") else " "), name)
        for name in names
        if name != start and name.isprintable()
    ]
