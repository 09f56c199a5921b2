"""The command tree."""

from hermesish.cli import (
    care,
    chat,
    forget,
    history,
    importing,
    lab,
    memory,
    search,
    serving,
    sessions,
    skills,
    upkeep,
)
from hermesish.cli.options import command_group

app = command_group(
    "A terminal assistant that does not forget. With no command, it opens the chat.",
    completion=True,
)
app.callback(invoke_without_command=True)(chat.chat)
app.command()(search.search)
app.command()(search.recall)
app.command()(upkeep.reindex)
app.command()(forget.forget)
app.command()(upkeep.consolidate)
app.command()(history.history)
app.command("import")(importing.import_)
for command in (serving.mcp, serving.hook, care.doctor, care.usage, care.backup, care.restore):
    app.command()(command)
app.add_typer(skills.app, name="skills", no_args_is_help=True)
app.add_typer(sessions.app, name="sessions", no_args_is_help=True)
app.add_typer(memory.app, name="memory", no_args_is_help=True)
app.add_typer(lab.app, name="lab", no_args_is_help=True)
