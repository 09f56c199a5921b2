"""`hermesish memory`."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace, wants_json
from hermesish.cli.output import as_record, say, say_json, warn
from hermesish.text import one_line

app = command_group("See and change what is remembered.")


@app.command()
def stats(
    context: typer.Context,
    k: Annotated[int, typer.Option("-k", min=1, help="How many at most.")] = 20,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List what keeps recurring."""
    found = open_workspace(context, workspace).recurring(k)
    for it in found:
        if wants_json(context, as_json):
            say_json(as_record(it))
        else:
            span = f"{it.first_seen:%Y-%m-%d} to {it.last_seen:%Y-%m-%d}"
            say(f"{it.times:>4} times, {span}  {one_line(it.text, 100)}")
    if not found:
        warn("Nothing has come up twice yet.")
