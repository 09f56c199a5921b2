"""The command tree."""

from collections.abc import Iterable
from importlib import import_module

from typer import Typer

from hermesish.cli.commands.chat import chat
from hermesish.cli.options import command_group

# In cli/commands, the function or the group behind each.
COMMANDS = {
    "search": "search:search",
    "recall": "search:recall",
    "timeline": "timeline:timeline",
    "reindex": "background_work:reindex",
    "forget": "forget:forget",
    "consolidate": "background_work:consolidate",
    "history": "history:history",
    "import": "importing:import_",
    "mcp": "integrations:mcp",
    "hook": "integrations:hook",
    "doctor": "maintenance:doctor",
    "usage": "maintenance:usage",
    "backup": "maintenance:backup",
    "restore": "maintenance:restore",
    "skills": "skills:app",
    "rules": "rules:app",
    "reminders": "reminders:app",
    "sessions": "sessions:app",
    "memory": "memory:app",
    "lab": "lab:app",
}


def build_app(names: Iterable[str] = COMMANDS) -> Typer:
    """With only these commands, as loading them all would slow every start."""
    app = command_group(
        "A terminal assistant that does not forget. With no command, it opens the chat.",
        completion=True,
    )
    app.callback(invoke_without_command=True)(chat)
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"hermesish.cli.commands.{module}"), attribute)
        if isinstance(command, Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name)(command)
    return app
