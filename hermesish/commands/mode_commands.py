"""/mode."""

import unicodedata

from hermesish.agent.agent import Agent
from hermesish.agent.updates import ModeChanged
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError
from hermesish.llm.types import Notice
from hermesish.permissions.modes import MODES, Mode


def set_mode(agent: Agent, mode: Mode) -> None:
    """It holds from the next tool call until the chat closes, and is not saved."""
    agent.session.approvals.mode = mode
    agent.session.emit(ModeChanged(mode))
    if warning := agent.session.shell.sandbox_warning():
        agent.session.emit(Notice(warning, warning=True))


@command("mode", "[ask|edits|sandbox|auto]", "Show or change what runs unasked", any_time=True)
async def _mode(agent: Agent, frontend: Frontend, argument: str) -> None:
    if not argument:
        now = agent.session.approvals.mode
        lines = (f"{'*' if mode == now else ' '} {mode:8} {text}" for mode, text in MODES.items())
        frontend.show("\n".join(lines))
        return
    typed = unicodedata.normalize("NFKC", argument).lower()
    if (chosen := next((mode for mode in MODES if mode == typed), None)) is None:
        raise UsageError(f"There is no such mode. Give one of {', '.join(MODES)}.")
    set_mode(agent, chosen)
    frontend.show(f"Mode: {chosen}. {MODES[chosen]}")
