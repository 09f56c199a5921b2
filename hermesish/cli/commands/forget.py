"""`hermesish forget`."""

from typing import Annotated

from typer import Argument

from hermesish.cli.options import AsJson, WorkspaceName, Yes, confirm, open_workspace
from hermesish.cli.output import print_all, print_text, warn


def forget(
    words: Annotated[list[str], Argument(metavar="TEXT", help="A text, or a memory's id.")],
    yes: Yes = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Erase a text or a memory from every log, note and index, after showing where it is."""
    from hermesish.memory.erasure.report import erasure_preview, erasure_report, nothing_to_erase

    opened, text = open_workspace(workspace), " ".join(words)
    memory = {memory.id: memory for memory in opened.memories(superseded=True)}.get(text.strip())
    erasure = opened.eraser.preview([memory.text, memory.quote] if memory else [text])
    if not erasure.matches:
        warn(nothing_to_erase(erasure))
        return
    print_all(as_json, erasure.matches, erasure_preview(erasure))
    if not yes:
        confirm("Erase it for good?", without_terminal="Nothing was erased. Add --yes to confirm.")
    opened.eraser.erase(erasure)
    (warn if as_json else print_text)(erasure_report(erasure, opened.path))
