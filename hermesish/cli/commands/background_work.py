"""`hermesish consolidate` and `reindex`: the work that a chat does in the background."""

from typing import Annotated

from typer import Option

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_result, warn
from hermesish.cli.progress import ProgressLine
from hermesish.schema.results import to_json_dict
from hermesish.text import pluralize


def consolidate(
    imported: Annotated[
        bool, Option("--imported", help="Also extract memories from imported chats.")
    ] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Extract memories, review notes and write skills now, not in the background of a chat."""
    import asyncio

    from hermesish.agent import Agent
    from hermesish.cli.line_frontend import LineFrontend
    from hermesish.schema.results import ConsolidationResult

    async def work() -> ConsolidationResult:
        async with Agent(open_workspace(workspace)) as agent:
            LineFrontend(agent, as_json=True, one_turn=True)
            return await agent.consolidate(imported=imported)

    result = asyncio.run(work())
    text = (
        f"Read {pluralize(result.sessions, 'session')}. New memories: {result.memories}. "
        f"Changes to notes and skills: {result.changes}."
    )
    if result.dropped:
        text += "\n".join(["\nDropped by the checks:", *(f"  {line}" for line in result.dropped)])
    if result.expired:
        text += f"\nDeleted {pluralize(result.expired, 'expired session')}."
    print_result(as_json, to_json_dict(result), text)
    if result.stopped and not as_json:
        warn(result.stopped)


def reindex(workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """Rebuild the search index and the embeddings from the workspace's files."""
    opened = open_workspace(workspace)
    with ProgressLine() as progress:
        count = opened.reindex(lambda done, total: progress.show("Embedding", done / total))
    print_result(as_json, {"documents": count}, f"Indexed {pluralize(count, 'document')}.")
