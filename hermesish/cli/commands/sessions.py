"""`hermesish sessions`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.errors import UsageError
from hermesish.schema.results import SessionInfo, to_json_dict
from hermesish.text import pluralize

app = command_group("List, show, export and delete sessions.")

SessionId = Annotated[str, typer.Argument(metavar="ID", help="An id, or its start or end.")]


def format_sessions(sessions: Iterable[SessionInfo]) -> str:
    return "\n".join(
        f"{it.id}  {it.updated:%Y-%m-%d %H:%M}  {pluralize(it.messages, 'message'):>13}  {it.title}"
        for it in sessions
    )


@app.command("list")
def list_(context: typer.Context, workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """List sessions, the most recently used first."""
    sessions = open_workspace(context, workspace).sessions()
    if as_json:
        for session in sessions:
            print_json({"session": session.id} | to_json_dict(session))
    elif sessions:
        print_text(format_sessions(sessions))
    else:
        warn("There are no sessions yet.")


@app.command()
def show(
    context: typer.Context, id: SessionId, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Print a session. With --json, its events."""
    from hermesish.context.conversation import Conversation
    from hermesish.context.transcript import transcript_entries
    from hermesish.schema.events import to_record

    logs = open_workspace(context, workspace).logs
    events = logs.read(logs.resolve(id))
    if as_json:
        for event in events:
            print_json(to_record(event))
        return
    for entry in transcript_entries(Conversation(events).timeline):
        spoken = entry.kind in ("user", "assistant")
        print_text(f"{entry.kind}: {entry.text}\n" if spoken else f"[{entry.text}]\n")


@app.command()
def export(
    context: typer.Context,
    id: SessionId,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file or folder.")] = None,
    workspace: WorkspaceName = None,
) -> None:
    """Write a session as Markdown, to standard output unless -o is given."""
    from hermesish.files import write_new_file

    opened = open_workspace(context, workspace)
    id = opened.logs.resolve(id)
    markdown = opened.export_session(id)
    if output:
        print_text(f"Saved {write_new_file(output, f'{id}.md', markdown)}")
    else:
        print_text(markdown, end="")


@app.command()
def delete(
    context: typer.Context,
    id: SessionId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    workspace: WorkspaceName = None,
) -> None:
    """Delete a session's log. Its forks and the daily notes stay."""
    opened = open_workspace(context, workspace)
    id = opened.logs.resolve(id)
    if not yes:
        if not sys.stdin.isatty():
            raise UsageError("Deleting cannot be undone, and there is nobody to ask. Add --yes.")
        print_text(format_sessions(it for it in opened.sessions() if it.id == id))
        typer.confirm("Delete it for good?", abort=True)
    opened.delete_session(id)
    print_text(f"Deleted {id}.")
