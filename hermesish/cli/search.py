"""`hermesish search` and `hermesish reindex`."""

from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace, wants_json
from hermesish.cli.output import as_record, format_hits, say, say_json, warn
from hermesish.text import counted


def search(
    context: typer.Context,
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    k: Annotated[int, typer.Option("-k", min=1, help="How many hits at most.")] = 10,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Search past messages and notes, best first."""
    hits = open_workspace(context, workspace).search(" ".join(query), k)
    if wants_json(context, as_json):
        for hit in hits:
            say_json(as_record(hit))
    elif hits:
        print(format_hits(hits))
    else:
        warn("Nothing found.")


def reindex(
    context: typer.Context, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Rebuild the search index from the files."""
    size = open_workspace(context, workspace).reindex()
    if wants_json(context, as_json):
        say_json({"documents": size})
    else:
        say(f"Indexed {counted(size, 'document')}.")
