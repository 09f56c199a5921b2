"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from hermesish.cli.output import warn

if TYPE_CHECKING:
    from hermesish.workspace import Workspace

WorkspaceName = Annotated[
    str | None,
    typer.Option(
        "--workspace", "-w", metavar="NAME|PATH", help="A named workspace, or any folder."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Write one JSON object a line.")]


def open_workspace(context: typer.Context, name: str | None) -> "Workspace":
    """-w may stand before the command or after it."""
    from hermesish.cli.progress import ProgressLine
    from hermesish.workspace import Workspace

    before = context.find_root().params.get("workspace")
    preset = context.find_root().params.get("preset")
    workspace = Workspace.open(
        before if name is None else name, settings=setting_flags(None, preset), on_warning=warn
    )
    workspace.embeddings.report = ProgressLine().report
    return context.with_resource(workspace)


def wants_json(context: typer.Context, given: bool) -> bool:
    return given or bool(context.find_root().params.get("as_json"))


def setting_flags(model: str | None, preset: str | None) -> dict[str, object]:
    flags: dict[str, object] = {} if model is None else {"model": {"name": model}}
    return flags if preset is None else flags | {"preset": preset}


def command_group(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
