"""`hermesish import`."""

from pathlib import Path

import typer

from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace, wants_json
from hermesish.cli.output import say, say_json
from hermesish.text import counted

app = command_group("Bring in conversations from elsewhere. Repeat it without duplicates.")


@app.command()
def chat(
    context: typer.Context, path: Path, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Import a chat file: a JSON object a line, with session, time, role and text."""
    from hermesish.bridges.importer import Importer
    from hermesish.bridges.plain_chat import numbered_chats

    opened = open_workspace(context, workspace)
    importer = Importer(opened, "chat")
    for it, _ in numbered_chats(path):
        importer.add_chat(it)
    opened.index.catch_up()
    if wants_json(context, as_json):
        say_json({"imported": importer.tally.imported, "skipped": +importer.tally.skipped})
    else:
        say(f"Imported {counted(importer.tally.imported['message'], 'message')}.")
