"""`hermesish sessions`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hermesish.cli.options import AsJson, WorkspaceName, Yes, command_group, confirm, open_workspace
from hermesish.cli.output import print_all, print_text
from hermesish.files import write_new_file
from hermesish.schema.results import SessionInfo, to_json_dict
from hermesish.text import pluralize

app = command_group("List, show, export and delete sessions.")

SessionId = Annotated[str, Argument(metavar="ID", help="A session's id, or its start or end.")]


def format_sessions(sessions: Iterable[SessionInfo]) -> str:
    return "\n".join(
        f"{session.id}  {session.updated:%Y-%m-%d %H:%M}  "
        f"{pluralize(session.messages, 'message'):>13}  {session.title}"
        for session in sessions
    )


@app.command("list")
def list_(
    here: Annotated[bool, Option("--here", help="Only those of this project.")] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, the most recently used first."""
    sessions = open_workspace(workspace).sessions(Path() if here else None)
    records = ({"session": session.id} | to_json_dict(session) for session in sessions)
    if_empty = f"There are no sessions {'in this project ' * here}yet."
    print_all(as_json, records, format_sessions(sessions), if_empty=if_empty)


@app.command()
def show(id: SessionId, workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """Print a session's messages. With --json, print every event in its log."""
    from hermesish.context.conversation import Conversation
    from hermesish.context.transcript import transcript_entries
    from hermesish.schema.events import to_record

    logs = open_workspace(workspace).logs
    events = logs.read(logs.resolve(id))
    text = "\n".join(
        f"{entry.kind}: {entry.text}\n"
        if entry.kind in ("user", "assistant")
        else f"[{entry.text}]\n"
        for entry in transcript_entries(Conversation(events).timeline)
    )
    print_all(as_json, map(to_record, events), text)


@app.command()
def export(
    id: SessionId,
    output: Annotated[Path | None, Option("--output", "-o", help="A file or folder.")] = None,
    workspace: WorkspaceName = None,
) -> None:
    """Write a session as Markdown, to standard output unless -o is given."""
    opened = open_workspace(workspace)
    id = opened.logs.resolve(id)
    markdown = opened.export_session(id)
    if output:
        print_text(f"Saved {write_new_file(output, f'{id}.md', markdown)}")
    else:
        print_text(markdown, end="")


@app.command()
def delete(id: SessionId, yes: Yes = False, workspace: WorkspaceName = None) -> None:
    """Delete a session's log, tool output and checkpoints. Its forks and the daily notes stay."""
    opened = open_workspace(workspace)
    id = opened.logs.resolve(id)
    if not yes:
        listing = format_sessions(session for session in opened.sessions() if session.id == id)
        confirm(f"{listing}\nDelete it for good?", without_terminal="Add --yes to delete it.")
    opened.delete_session(id)
    print_text(f"Deleted {id}.")
