"""`hermesish doctor`, `usage`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from hermesish import paths
from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_json, print_text, warn
from hermesish.schema.results import to_json_dict
from hermesish.text import pluralize


def doctor(
    context: typer.Context, workspace: WorkspaceName = None, as_json: AsJson = False
) -> None:
    """Check the settings, the models, the files and the index. Each model gets one tiny request."""
    from hermesish.doctor import run_checks

    opened, is_well = open_workspace(context, workspace, quietly=True), True
    for finding in run_checks(opened):
        is_well &= finding.ok
        if as_json:
            print_json(to_json_dict(finding))
        else:
            print_text(f"{'ok     ' if finding.ok else 'PROBLEM'} {finding.check}: {finding.text}")
    raise typer.Exit(0 if is_well else 1)


def usage(
    context: typer.Context,
    days: Annotated[int | None, typer.Option(min=1, max=100_000, help="Only the latest.")] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Show tokens, cache hits and cost by day, model and purpose."""
    from datetime import timedelta

    from hermesish.store import usage as accounts

    opened = open_workspace(context, workspace)
    first = f"{opened.clock() - timedelta(days - 1):%Y-%m-%d}" if days else ""
    found = [it for it in accounts.totals(accounts.read_log_lines(opened.path)) if it.day >= first]
    if as_json:
        for total in found:
            print_json(to_json_dict(total))
    elif found:
        print_text(accounts.as_table(found))
    else:
        warn("No model has been called yet.")


def backup(
    context: typer.Context,
    target: Annotated[Path, typer.Argument(metavar="[FILE|FOLDER]")] = Path(),
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Save the workspace and config.toml as a zip file. It is read back as a check."""
    from hermesish.integrations.backup import back_up

    opened = open_workspace(context, workspace)
    if target.is_dir():
        target /= f"hermesish-{opened.clock():%Y%m%d-%H%M%S}.zip"
    size = back_up(opened.path, target)
    if as_json:
        print_json({"path": str(target.absolute()), "files": size})
    else:
        print_text(f"Saved {pluralize(size, 'file')} in {target}")


def restore(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="FILE")],
    force: Annotated[
        bool, typer.Option("--force", "--yes", help="Replace files that differ, keeping a copy.")
    ] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Bring back a backup. Nothing that is here is lost."""
    from hermesish.integrations import backup as backups

    size = backups.restore(source, paths.workspace(workspace), force=force)
    open_workspace(context, workspace).index.catch_up()
    print_json({"files": size}) if as_json else print_text(f"Restored {pluralize(size, 'file')}.")
