"""`hermesish doctor`, `usage`, `backup` and `restore`."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hermesish import paths
from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_all, print_result, warn
from hermesish.schema.events import local_now
from hermesish.schema.results import to_json_dict
from hermesish.text import pluralize


def doctor(workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """Check the settings, the models, the files and the index. Each model gets one tiny request."""
    from hermesish.doctor import run_checks

    all_ok = True
    for finding in run_checks(open_workspace(workspace, quietly=True)):
        all_ok &= finding.ok
        text = f"{'ok' if finding.ok else 'PROBLEM':7} {finding.check}: {finding.text}"
        print_result(as_json, to_json_dict(finding), text)
    raise Exit(0 if all_ok else 1)


def usage(
    days: Annotated[
        int | None, Option(min=1, max=100_000, help="Show only this many recent days.")
    ] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Show tokens, cache hits and cost by day, model and purpose."""
    from hermesish.store.usage import as_table, read_log_lines, totals

    opened = open_workspace(workspace)
    first_day = f"{opened.clock() - timedelta(days - 1):%Y-%m-%d}" if days else ""
    rows = [total for total in totals(read_log_lines(opened.path)) if total.day >= first_day]
    print_all(
        as_json, rows, as_table(rows) if rows else "", if_empty="No model has been called yet."
    )


def backup(
    target: Annotated[Path, Argument(metavar="[FILE|FOLDER]")] = Path(),
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Save the workspace and config.toml as a zip file, and verify it."""
    from hermesish.integrations.backup import back_up

    root = paths.workspace(workspace)
    if not root.is_dir() or os.access(root, os.W_OK):
        open_workspace(workspace)  # This finishes any erase first.
    if target.is_dir():
        target /= f"hermesish-{local_now():%Y%m%d-%H%M%S}.zip"
    count = back_up(root, target)
    record = {"path": str(target.absolute()), "files": count}
    print_result(as_json, record, f"Saved {pluralize(count, 'file')} in {target}")


def restore(
    source: Annotated[Path, Argument(metavar="FILE")],
    force: Annotated[
        bool, Option("--force", "--yes", help="Replace files that differ, keeping a copy.")
    ] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Restore a backup. No existing file is lost."""
    from hermesish.integrations.backup import restore_backup

    count = restore_backup(source, paths.workspace(workspace), warn, force=force)
    open_workspace(workspace).index.catch_up()
    print_result(as_json, {"files": count}, f"Restored {pluralize(count, 'file')}.")
