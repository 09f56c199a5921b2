"""`hermesish consolidate` and `reindex`: the work that a chat does in the background."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace, wants_json
from hermesish.cli.output import say, say_json, warn
from hermesish.records import as_record
from hermesish.text import counted


def consolidate(
    context: typer.Context,
    imported: Annotated[
        bool, typer.Option("--imported", help="Extract from imported history too.")
    ] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Run all pending background work now."""
    import asyncio

    from hermesish.agent import Agent
    from hermesish.agent.background import Done
    from hermesish.cli.line_frontend import LineFrontend

    opened = open_workspace(context, workspace)

    async def work() -> Done:
        async with Agent(opened) as agent:
            LineFrontend(agent, as_json=True, one_turn=True)
            return await agent.consolidate(imported=imported)

    done = asyncio.run(work())
    if wants_json(context, as_json):
        say_json(as_record(done))
        return
    say(
        f"Read {counted(done.sessions, 'session')}. New memories: {done.memories}. "
        f"Changes to notes and skills: {done.changes}."
    )
    if done.expired:
        say(f"Deleted {counted(done.expired, 'expired session')}.")
    if done.stopped:
        warn(done.stopped)


def reindex(
    context: typer.Context, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Rebuild the cache from the files, vectors included."""
    from hermesish.cli.progress import ProgressLine

    progress = ProgressLine()
    size = open_workspace(context, workspace).reindex(
        lambda done, total: progress.show("Embedding", done / total)
    )
    progress.clear()
    if wants_json(context, as_json):
        say_json({"documents": size})
    else:
        say(f"Indexed {counted(size, 'document')}.")
