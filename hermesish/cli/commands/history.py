"""`hermesish history`."""

from typing import Annotated

from typer import Argument

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_all, print_text, warn


def history(
    action: Annotated[str | None, Argument(metavar="[undo|accept|show]")] = None,
    id: Annotated[str, Argument(metavar="[ID]", help="By default, the latest.")] = "",
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List, show, undo or accept the agent's changes to notes, skills and files."""
    from hermesish.memory.change_history import act_on_change, format_changes
    from hermesish.schema.events import to_record

    changes = open_workspace(workspace).file_history
    if action:
        print_text(act_on_change(changes, action, id))
        return
    items = changes.list_changes()[::-1]
    records = (
        to_record(item.change) | {"state": item.state, "diff": changes.diff_of(item.change)}
        for item in items
    )
    print_all(as_json, records, format_changes(items))
    if not items:
        warn("Nothing has been changed yet.")
