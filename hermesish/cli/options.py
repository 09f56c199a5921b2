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


def workspace_name(context: typer.Context, given: str | None) -> str | None:
    """-w may stand before the command or after it."""
    return context.find_root().params.get("workspace") if given is None else given


def open_workspace(
    context: typer.Context, name: str | None, *, quietly: bool = False
) -> "Workspace":
    from hermesish.cli.progress import ProgressLine
    from hermesish.workspace import Workspace

    root = context.find_root().params
    workspace = Workspace.open(
        workspace_name(context, name),
        settings=setting_flags(root.get("model"), root.get("preset")),
        on_warning=(lambda _: None) if quietly else warn,
    )
    workspace.embeddings.report = ProgressLine().report
    return context.with_resource(workspace)


def wants_json(context: typer.Context, given: bool) -> bool:
    return given or bool(context.find_root().params.get("as_json"))


def setting_flags(model: str | None, preset: str | None) -> dict[str, object]:
    flags: dict[str, object] = {} if model is None else {"model": {"name": model}}
    return flags if preset is None else flags | {"preset": preset}


def command_group(help: str, *, completion: bool = False) -> typer.Typer:
    return typer.Typer(
        help=help,
        add_completion=completion,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
