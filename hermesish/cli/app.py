"""The command tree."""

from hermesish.cli.commands import (
    background_work,
    chat,
    forget,
    history,
    importing,
    integrations,
    lab,
    maintenance,
    memory,
    reminders,
    rules,
    search,
    sessions,
    skills,
    timeline,
)
from hermesish.cli.options import command_group

app = command_group(
    "A terminal assistant that does not forget. With no command, it opens the chat.",
    completion=True,
)
app.callback(invoke_without_command=True)(chat.chat)
app.command()(search.search)
app.command()(search.recall)
app.command()(timeline.timeline)
app.command()(background_work.reindex)
app.command()(forget.forget)
app.command()(background_work.consolidate)
app.command()(history.history)
app.command("import")(importing.import_)
app.command()(integrations.mcp)
app.command()(integrations.hook)
app.command()(maintenance.doctor)
app.command()(maintenance.usage)
app.command()(maintenance.backup)
app.command()(maintenance.restore)
app.add_typer(skills.app, name="skills", no_args_is_help=True)
app.add_typer(rules.app, name="rules", no_args_is_help=True)
app.add_typer(reminders.app, name="reminders", no_args_is_help=True)
app.add_typer(sessions.app, name="sessions", no_args_is_help=True)
app.add_typer(memory.app, name="memory", no_args_is_help=True)
app.add_typer(lab.app, name="lab", no_args_is_help=True)
