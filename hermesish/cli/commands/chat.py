"""`hermesish` itself: the TUI, one turn with -p, or line mode."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from hermesish.cli import options
from hermesish.cli.options import AsJson, ModelName, PresetName, WorkspaceName
from hermesish.cli.output import print_json, print_text, warn
from hermesish.errors import HermesishError, UsageError
from hermesish.version import __version__

if TYPE_CHECKING:
    from hermesish.workspace import Workspace


def chat(
    context: Context,
    prompt: Annotated[
        str | None,
        Option("--prompt", "-p", metavar="TEXT", help="One turn; piped input is appended."),
    ] = None,
    plain: Annotated[
        bool, Option("--plain", help="Line mode, for pipes and screen readers.")
    ] = False,
    last: Annotated[bool, Option("--continue", "-c", help="Continue the last session.")] = False,
    resume: Annotated[
        str | None, Option("--resume", "-r", metavar="ID", help="Resume a session.")
    ] = None,
    fork: Annotated[bool, Option("--fork", help="With -c or -r: go on in a copy.")] = False,
    model: ModelName = None,
    preset: PresetName = None,
    mode: Annotated[
        str | None,
        Option("--mode", metavar="NAME", help="What runs unasked: ask, edits, sandbox or auto."),
    ] = None,
    incognito: Annotated[bool, Option("--incognito", help="Store nothing of this chat.")] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    options.root_context.set(context)
    if version:
        print_text(f"hermesish {__version__}")
        raise Exit
    if name := context.invoked_subcommand:
        if prompt is not None or plain or last or resume or fork or incognito or mode:
            raise UsageError(f"Those options are for the chat, not for `{name}`.")
        return
    _check_combination(prompt, plain, last, resume, fork, as_json)

    from hermesish.agent import Agent

    try:
        opened = options.open_workspace(workspace)
        opened.embeddings.fast_start = prompt is not None
        flags = options.setting_flags(model, preset)
        if mode is not None:
            flags["tools"] = {"approval": mode}
        agent = Agent(opened, flags, incognito=incognito, interactive=prompt is None)
        resume = _session_to_continue(opened) if last else resume
        resume = resume if resume is None else opened.logs.resolve(resume)
        if resume and (fork or prompt is not None or plain):
            agent.resume(resume, fork=fork)
            resume = None
    except HermesishError as error:
        if as_json:
            print_json({"error": str(error)})
        raise
    if prompt is None and not plain:
        # The kitty keyboard protocol garbles Japanese from an input method.
        os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
        from hermesish.tui.app import run_tui

        raise Exit(run_tui(agent, resume))

    from hermesish.cli.line_mode import run_lines, run_once

    raise Exit(run_lines(agent, as_json) if prompt is None else run_once(agent, prompt, as_json))


def _session_to_continue(workspace: "Workspace") -> str | None:
    if chat := workspace.last_chat():
        return chat
    if others := workspace.sessions():
        warn(f"There has been no chat here yet, so this continues {others[0].id}.")
        return others[0].id
    warn("There is no session to continue, so this is a new one.")
    return None


def _check_combination(
    prompt: str | None, plain: bool, last: bool, resume: str | None, fork: bool, as_json: bool
) -> None:
    if prompt is not None and plain:
        raise UsageError("Give -p for one turn or --plain for many, not both.")
    if last and resume is not None:
        raise UsageError("Give -c for the last session or -r for another, not both.")
    if fork and not (last or resume):
        raise UsageError("--fork goes with -c or -r.")
    if prompt is None and not plain:
        if as_json:
            raise UsageError("--json goes with -p, --plain or a command.")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("The chat needs a terminal. In a pipe, use -p TEXT or --plain.")
