"""`hermesish mcp` and `hermesish hook`."""

import sys
from typing import Annotated

import typer

from hermesish.cli.options import WorkspaceName, open_workspace
from hermesish.cli.output import print_text


def mcp(context: typer.Context, workspace: WorkspaceName = None) -> None:
    """Serve the workspace over MCP, on standard input and output."""
    from hermesish.integrations.mcp_server import serve

    serve(open_workspace(context, workspace))


def hook(
    context: typer.Context,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print what to paste into settings.json.")
    ] = False,
    workspace: WorkspaceName = None,
) -> None:
    """Answer a Claude Code hook, given as JSON on standard input. It always exits with 0."""
    from hermesish.cli.hook_entry import answer_hook
    from hermesish.integrations.hook import config

    if print_config:
        print_text(config([*_own_command(), "hook", *_workspace_option(context, workspace)]))
    else:
        answer_hook(workspace)


def _own_command() -> list[str]:
    """Claude Code may have another PATH, and another environment."""
    import os
    from pathlib import Path

    from hermesish import paths

    script = Path(sys.executable).with_name("hermesish")
    command = [str(script)] if script.exists() else [sys.executable, "-m", "hermesish"]
    home = ["env", f"HERMESISH_HOME={paths.home()}"] if os.environ.get("HERMESISH_HOME") else []
    return home + command


def _workspace_option(context: typer.Context, given: str | None) -> list[str]:
    from hermesish import paths

    name = given
    return [] if name is None else ["-w", str(paths.workspace(name))]
