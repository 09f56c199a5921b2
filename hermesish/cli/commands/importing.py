"""`hermesish import`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from hermesish import paths
from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.cli.progress import ProgressLine
from hermesish.errors import UsageError, did_you_mean
from hermesish.importers import IMPORTERS
from hermesish.text import pluralize


def import_(
    context: Context,
    source: Annotated[str, Argument(metavar="|".join(IMPORTERS))],
    path: Annotated[Path | None, Argument(help="By default, the usual folder.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Bring in conversations, notes and skills. Repeating it makes no duplicates."""
    from hermesish.importers.detection import check_source
    from hermesish.importers.writer import ImportWriter

    if source not in IMPORTERS:
        from hermesish import plugins

        for problem in plugins.problems():
            warn(problem)
    if source not in IMPORTERS:
        hint = did_you_mean(source, IMPORTERS)
        raise UsageError(f"Say what to import first: {', '.join(IMPORTERS)}.{hint}")
    path = path.expanduser() if path else _default_path(source)
    if not path.exists():
        raise UsageError(f"There is no {path}. Give the path: hermesish import {source} PATH")
    if source != "chat":  # A chat file can have any other keys, so it is tried first.
        check_source(source, path)
    if dry_run and not paths.workspace(workspace).exists():
        workspace = context.with_resource(tempfile.TemporaryDirectory())
    opened, progress = open_workspace(workspace), ProgressLine()
    if opened.path.resolve() == path.resolve():
        raise UsageError(f"{path} is the workspace itself.")
    writer = ImportWriter(opened, source, dry_run=dry_run)
    if os.isatty(2):
        writer.progress = lambda share: progress.show("Importing", share)
    with progress:
        IMPORTERS[source].run(writer, path)
        progress.show("Indexing")
        opened.index.catch_up()
    imported, skipped = +writer.counts.imported, +writer.counts.skipped
    if sessions := sorted(writer.counts.uncleaned_sessions):
        warn(
            f"An earlier import left {pluralize(len(sessions), 'session')} with the program's own "
            f"text or markup, such as {sessions[0]}. To replace a session, remove it with "
            "`hermesish sessions delete` and import again."
        )
    if as_json:
        print_json({"imported": imported, "skipped": skipped, "dry_run": dry_run})
        return
    summary = (
        ", ".join(pluralize(number, kind) for kind, number in imported.items()) or "nothing new"
    )
    print_text(f"{'Would import' if dry_run else 'Imported'} {summary}.")
    for reason, number in skipped.most_common():
        print_text(f"Skipped {number:,}: {reason}")
    if imported["message"] and not dry_run:
        warn("It is searchable now. `hermesish consolidate --imported` draws memories from it.")


def _default_path(source: str) -> Path:
    from hermesish.importers.detection import newest_export

    _, folder, variable = IMPORTERS[source]
    if folder:
        return Path(os.environ.get(variable) or folder).expanduser()
    if found := newest_export(Path.home() / "Downloads", source):
        warn(f"Reading {found}")
        return found
    raise UsageError(f"Give the file: hermesish import {source} PATH")
