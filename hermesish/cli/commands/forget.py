"""`hermesish forget`."""

import sys
from typing import Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.errors import UsageError
from hermesish.schema.results import to_json_dict


def forget(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Erase a text everywhere, after a preview. A memory's id stands for its text and quote."""
    from hermesish.memory.erasure import report as views

    opened, given = open_workspace(context, workspace), " ".join(text)
    kept = opened.long_term.memory_state.memories.get(given.strip())
    erasure = opened.eraser.preview([kept.stored.text, kept.stored.quote] if kept else [given])
    for found in erasure.matches if as_json else ():
        print_json(to_json_dict(found))
    if not erasure.matches:
        warn("It is nowhere in this workspace.")
        return
    if not as_json:
        print_text(views.erasure_preview(erasure))
    if not yes:
        if not sys.stdin.isatty():
            raise UsageError("Nothing was erased, because there is nobody to ask. Add --yes.")
        typer.confirm("Erase it for good?", abort=True, err=True)
    opened.eraser.erase(erasure)
    (warn if as_json else print_text)(views.erasure_report(erasure, opened.path))
