"""`hermesish history`."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_each, print_text


def history(
    context: typer.Context,
    action: Annotated[str | None, typer.Argument(metavar="[undo|accept|show]")] = None,
    id: Annotated[str, typer.Argument(metavar="[ID]", help="By default, the latest.")] = "",
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List, show, undo or accept the agent's changes to notes, skills and files."""
    from hermesish.memory.change_history import act_on_change, change_line
    from hermesish.schema.events import to_record

    changes = open_workspace(context, workspace).file_history
    if action:
        print_text(act_on_change(changes, action, id))
        return
    print_each(
        as_json,
        reversed(changes.list_changes()),
        lambda item: f"{item.change.id}  {change_line(item)}",
        lambda item: (
            to_record(item.change) | {"state": item.state, "diff": changes.diff_of(item.change)}
        ),
        if_empty="Nothing has been changed yet.",
    )
