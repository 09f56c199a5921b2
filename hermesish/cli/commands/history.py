"""`hermesish history`."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_json, print_text, warn


def history(
    context: typer.Context,
    verb: Annotated[str | None, typer.Argument(metavar="[undo|accept|show]")] = None,
    id: Annotated[str, typer.Argument(metavar="[ID]", help="By default, the latest.")] = "",
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List, show, undo or accept changes to notes and files."""
    from hermesish.memory import change_history as changes
    from hermesish.schema.events import to_record

    versions = open_workspace(context, workspace).file_history
    if verb:
        print_text(changes.act_on_change(versions, verb, id))
        return
    for it in (listed := versions.list_changes())[::-1]:
        if as_json:
            print_json(
                to_record(it.change) | {"state": it.state, "diff": versions.diff_of(it.change)}
            )
        else:
            print_text(f"{it.change.id}  {changes.change_line(it)}")
    if not listed:
        warn("Nothing has been changed yet.")
