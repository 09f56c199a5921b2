"""Options that several commands share, and the helpers that act on them."""

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hermesish.cli.output import warn
from hermesish.cli.progress import ProgressLine
from hermesish.errors import UsageError
from hermesish.text import printable

if TYPE_CHECKING:
    from hermesish.workspace import Workspace


root_context: ContextVar[typer.Context] = ContextVar("root_context")
"""Set before any command runs. It holds the options that came before the command."""


def _inherit(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> Any:
    """Let an option come before the command as well as after it."""
    if value in (None, False):
        return context.find_root().params.get(parameter.name or "", value)
    return value


def _global_option(*flags: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, callback=_inherit)


WorkspaceName = Annotated[
    str | None,
    _global_option(
        "--workspace", "-w", metavar="NAME|PATH", help="Use a named workspace, or any folder."
    ),
]
ModelName = Annotated[
    str | None, _global_option("--model", "-m", metavar="NAME", help="The chat model for this run.")
]
PresetName = Annotated[
    str | None,
    _global_option(metavar="NAME", help="default, hermes, openclaw, amygdala or agentcore."),
]
AsJson = Annotated[bool, _global_option("--json", help="Print one JSON object per line.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


def open_workspace(name: str | None, *, quietly: bool = False) -> "Workspace":
    """Open a workspace that is closed when the command ends."""
    from hermesish.workspace import Workspace

    context = root_context.get()
    flags = setting_flags(context.params["model"], context.params["preset"])
    workspace = Workspace.open(
        name, settings=flags, on_warning=(lambda _: None) if quietly else warn
    )
    workspace.embeddings.report = workspace.note_folders.report = ProgressLine().report
    return context.with_resource(workspace)


def setting_flags(model: str | None, preset: str | None = None) -> dict[str, object]:
    """The settings that -m and --preset override."""
    flags: dict[str, object] = {} if model is None else {"model": {"name": model}}
    return flags if preset is None else flags | {"preset": preset}


def confirm(question: str, *, without_terminal: str) -> None:
    """Abort unless the user agrees. `without_terminal` is the error when nobody can be asked."""
    if not sys.stdin.isatty():
        raise UsageError(without_terminal)
    typer.confirm(printable(question), abort=True, err=True)


def command_group(help: str, *, completion: bool = False) -> typer.Typer:
    return typer.Typer(
        help=help,
        add_completion=completion,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
