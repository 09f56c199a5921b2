"""A line of input: a slash command, or a message."""

import re
import unicodedata

from hermesish.agent.agent import Agent

# Importing them fills the table.
from hermesish.commands import (  # noqa: F401
    chat_commands,
    job_commands,
    key_commands,
    mcp_commands,
    memory_commands,
    mode_commands,
    reminder_commands,
    rule_commands,
    summary_command,
    tool_commands,
    undo_commands,
)
from hermesish.commands.definition import COMMANDS as COMMANDS
from hermesish.commands.definition import Command
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError, did_you_mean
from hermesish.text import lazy_pattern, replace_surrogates
from hermesish.workspace import Workspace

_COMMAND_LINE = lazy_pattern(r"[/／]((?:[^\W\d_]|\?)[\w-]*)(?:\s+(.*))?", re.S)
ALIASES = {"exit": "quit", "q": "quit", "?": "help", "compact": "compress", "reminders": "remind"}


def parse(line: str, workspace: Workspace) -> tuple[Command, str] | None:
    """None for an ordinary message, which may well start with a path such as /etc/hosts."""
    if line.startswith("!") and not line.startswith(("!!", "![")):
        return tool_commands.SHELL, line[1:].strip()
    match = _COMMAND_LINE.fullmatch(line.strip())
    if match is None:
        return None
    name = unicodedata.normalize("NFKC", match[1]).lower()
    command = COMMANDS.get(ALIASES.get(name, name))
    skills = {} if command else workspace.skills.all()
    if name in skills:
        command = tool_commands.skill_command(skills[name])
    if command is None and not name.isascii():
        return None
    if command is None:
        hint = did_you_mean(f"/{name}", (f"/{known}" for known in [*COMMANDS, *skills]))
        raise UsageError(
            f"There is no command /{name}.{hint or ' /help lists them.'} "
            "Start with // to send it as a message."
        )
    argument = replace_surrogates(match[2] or "").strip()
    if argument and not command.arguments:
        raise UsageError(f"/{command.name} takes nothing after it.")
    if not argument and command.arguments[:1].isalpha():
        raise UsageError(f"Write it as {command.usage}.")
    return command, argument


async def submit(agent: Agent, frontend: Frontend, line: str) -> None:
    """Run a command, or send a message."""
    if parsed := parse(line, agent.workspace):
        agent.read_page_edits()
        try:
            await parsed[0].run(agent, frontend, parsed[1])
        finally:
            agent.workspace.pages.write_pending()
    else:
        await agent.send(_unescaped(line))


def message_in(line: str, workspace: Workspace) -> str | None:
    """The text that a line sends. None for a command, even a mistyped one, and for a blank."""
    try:
        return None if parse(line, workspace) or not line.strip() else _unescaped(line)
    except UsageError:
        return None


def _unescaped(line: str) -> str:
    """A doubled / or ! starts a message with that mark."""
    is_escaped = line.startswith("!!") or (line[:1] == "/" and _COMMAND_LINE.fullmatch(line[1:]))
    return line[1:] if is_escaped else line
