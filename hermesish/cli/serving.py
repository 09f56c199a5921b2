"""`hermesish mcp` and `hermesish hook`."""

import sys
from typing import Annotated

import typer

from hermesish.cli.options import WorkspaceName, open_workspace, workspace_name
from hermesish.cli.output import say, say_json
from hermesish.errors import UsageError

_MOST_BYTES = 50_000_000


def mcp(context: typer.Context, workspace: WorkspaceName = None) -> None:
    """Serve the workspace over MCP, on standard input and output."""
    from hermesish.bridges.mcp_server import serve

    serve(open_workspace(context, workspace))


def hook(
    context: typer.Context,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print what to paste into settings.json.")
    ] = False,
    workspace: WorkspaceName = None,
) -> None:
    """Answer a Claude Code hook, given as JSON on standard input. It always exits with 0."""
    import json

    from hermesish.bridges import hook as hooks
    from hermesish.files import decode

    if print_config:
        say(hooks.config([*_own_command(), "hook", *_workspace_option(context, workspace)]))
        return
    try:
        data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MOST_BYTES)
        given = dict(json.loads(decode(data).text))
    except (ValueError, TypeError, RecursionError):
        raise UsageError("The hook takes a JSON object on standard input.") from None
    opened = open_workspace(context, workspace)
    opened.embeddings.in_a_hurry = True
    if output := hooks.answer(opened, given):
        say_json(output)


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

    name = workspace_name(context, given)
    return [] if name is None else ["-w", str(paths.workspace(name))]
