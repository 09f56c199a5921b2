"""`hermesish import`."""

import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from hermesish import paths
from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.errors import UsageError, did_you_mean
from hermesish.text import pluralize

_READERS = {
    "chat": "chat_file",
    "hermes": "hermes",
    "openclaw": "openclaw",
    "claude-code": "claude_code",
    "chatgpt": "chatgpt",
}
_USUAL = {
    "hermes": ("HERMES_HOME", "~/.hermes"),
    "openclaw": ("OPENCLAW_STATE_DIR", "~/.openclaw"),
    "claude-code": ("CLAUDE_CONFIG_DIR", "~/.claude"),
}


def import_(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="|".join(_READERS))],
    path: Annotated[Path | None, typer.Argument(help="By default, the usual folder.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Bring in conversations, notes and skills. Repeating it makes no duplicates."""
    from hermesish.cli.progress import ProgressLine
    from hermesish.importers.writer import ImportWriter

    if source not in _READERS:
        hint = did_you_mean(source, _READERS)
        raise UsageError(f"Say what to import first: {', '.join(_READERS)}.{hint}")
    path = path.expanduser() if path else _usual(source)
    if not path.exists():
        raise UsageError(f"There is no {path}. Give the path: hermesish import {source} PATH")
    if dry_run and not paths.workspace(workspace).exists():
        workspace = context.with_resource(tempfile.TemporaryDirectory())
    opened, progress = open_workspace(context, workspace), ProgressLine()
    if opened.path.resolve() == path.resolve():
        raise UsageError(f"{path} is the workspace itself.")
    importer = ImportWriter(opened, source, dry_run=dry_run)
    if os.isatty(2):
        importer.progress = lambda share: progress.show("Importing", share)
    try:
        import_module(f"hermesish.importers.{_READERS[source]}").run(importer, path)
        progress.show("Indexing")
        opened.index.catch_up()
    finally:
        progress.clear()
    imported, skipped = +importer.counts.imported, +importer.counts.skipped
    if as_json:
        print_json({"imported": imported, "skipped": skipped, "dry_run": dry_run})
        return
    came = ", ".join(pluralize(number, kind) for kind, number in imported.items()) or "nothing new"
    print_text(f"{'Would import' if dry_run else 'Imported'} {came}.")
    for reason, number in skipped.most_common():
        print_text(f"Skipped {number:,}: {reason}")
    if imported["message"] and not dry_run:
        warn("It is searchable now. `hermesish consolidate --imported` draws memories from it.")


def _usual(source: str) -> Path:
    if source in _USUAL:
        variable, folder = _USUAL[source]
        return Path(os.environ.get(variable) or folder).expanduser()
    if source == "chatgpt":
        from hermesish.importers.chatgpt import newest_export

        if found := newest_export(Path.home() / "Downloads"):
            warn(f"Reading {found}")
            return found
    raise UsageError(f"Give the file: hermesish import {source} PATH")
