"""`hermesish history`."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace, wants_json
from hermesish.cli.output import say, say_json, warn


def history(
    context: typer.Context,
    verb: Annotated[str | None, typer.Argument(metavar="[undo|accept|show]")] = None,
    id: Annotated[str, typer.Argument(metavar="[ID]", help="By default, the latest.")] = "",
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List, show, undo or accept changes to notes and files."""
    from hermesish.events import to_record
    from hermesish.memory import history as changes

    versions = open_workspace(context, workspace).versions
    if verb:
        say(changes.act_on_change(versions, verb, id))
        return
    for it in (listed := versions.listed())[::-1]:
        if wants_json(context, as_json):
            say_json(
                to_record(it.change) | {"state": it.state, "diff": versions.diff_of(it.change)}
            )
        else:
            say(f"{it.change.id}  {changes.change_line(it)}")
    if not listed:
        warn("Nothing has been changed yet.")
