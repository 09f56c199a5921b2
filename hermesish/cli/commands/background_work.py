"""`hermesish consolidate` and `reindex`: the work that a chat does in the background."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.schema.results import to_json_dict
from hermesish.text import pluralize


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
    from hermesish.cli.line_frontend import LineFrontend
    from hermesish.consolidation.budgeted_model import ConsolidationResult

    opened = open_workspace(context, workspace)

    async def work() -> ConsolidationResult:
        async with Agent(opened) as agent:
            LineFrontend(agent, as_json=True, one_turn=True)
            return await agent.consolidate(imported=imported)

    done = asyncio.run(work())
    if as_json:
        print_json(to_json_dict(done))
        return
    print_text(
        f"Read {pluralize(done.sessions, 'session')}. New memories: {done.memories}. "
        f"Changes to notes and skills: {done.changes}."
    )
    if done.expired:
        print_text(f"Deleted {pluralize(done.expired, 'expired session')}.")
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
    if as_json:
        print_json({"documents": size})
    else:
        print_text(f"Indexed {pluralize(size, 'document')}.")
