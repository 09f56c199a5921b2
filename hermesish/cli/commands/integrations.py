"""`hermesish mcp` and `hermesish hook`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hermesish import paths
from hermesish.cli.options import WorkspaceName, open_workspace
from hermesish.cli.output import print_text


def mcp(workspace: WorkspaceName = None) -> None:
    """Offer this workspace's memory to other agents, as an MCP server on standard I/O."""
    from hermesish.integrations.mcp_server import serve

    serve(open_workspace(workspace))


def hook(
    print_config: Annotated[
        bool, Option("--print-config", help="Print what to paste into settings.json.")
    ] = False,
    workspace: WorkspaceName = None,
) -> None:
    """Give Claude Code memory: answer a hook event, read as JSON from standard input."""
    from hermesish.cli.hook_entry import answer_hook
    from hermesish.integrations.hook import config

    if print_config:
        print_text(config(_hook_command(workspace)))
    else:
        answer_hook(workspace)


def _hook_command(workspace: str | None) -> list[str]:
    """A command line that works with Claude Code's PATH and environment, which may differ."""
    script = Path(sys.executable).with_name("hermesish")
    program = [str(script)] if script.exists() else [sys.executable, "-m", "hermesish"]
    home = ["env", f"HERMESISH_HOME={paths.home()}"] if os.environ.get("HERMESISH_HOME") else []
    options = [] if workspace is None else ["-w", str(paths.workspace(workspace))]
    return [*home, *program, "hook", *options]
