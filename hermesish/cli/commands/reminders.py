"""`hermesish reminders`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, prompt

from hermesish import paths
from hermesish.cli.options import (
    AsJson,
    WorkspaceName,
    Yes,
    command_group,
    confirm,
    open_workspace,
)
from hermesish.cli.output import print_all, print_text, warn

if TYPE_CHECKING:
    from hermesish.config import Settings

app = command_group("List, add and deliver the reminders in REMINDERS.md.")

Now = Annotated[str | None, Option("--now", metavar="TIME", help="Act as if it were this time.")]
Which = Annotated[list[str] | None, Argument(metavar="[REMINDER]", show_default=False)]


@app.command("list")
def list_(now: Now = None, workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """List what is to come, the soonest first."""
    from hermesish.cli.reminder_run import parse_now
    from hermesish.commands.reminder_actions import listed
    from hermesish.reminders.wording import format_list

    moment, opened = parse_now(now), open_workspace(workspace)
    agenda = opened.reminders.agenda
    records = (
        {
            "text": entry.reminder.text,
            "next": (at := entry.next_time(moment)) and at.isoformat(),
            "when": entry.reminder.when,
            "run": entry.reminder.is_job,
            "line": entry.reminder.line,
        }
        for entry in agenda.pending(moment)
    )
    text = format_list(listed(opened, moment), moment)
    print_all(as_json, records, text, if_empty="There is no reminder.")
    for problem in agenda.problems:
        warn(problem)


@app.command()
def add(
    when: Annotated[str, Argument(metavar="WHEN")],
    text: Annotated[list[str], Argument(metavar="TEXT")],
    workspace: WorkspaceName = None,
) -> None:
    """Add a reminder. Quote WHEN, and end it with ", run" to have the assistant answer TEXT."""
    from hermesish.commands import reminder_actions
    from hermesish.nlp.time_of_day import AmbiguousTime

    opened = open_workspace(workspace)
    try:
        print_text(reminder_actions.add(opened, when, " ".join(text)))
    except AmbiguousTime as question:
        if not sys.stdin.isatty():
            raise
        again = prompt(f"{question} Write WHEN again", err=True)
        print_text(reminder_actions.add(opened, again, " ".join(text)))


@app.command()
def done(reminder: Which = None, workspace: WorkspaceName = None) -> None:
    """Tick off a reminder, by its number or words. By default, the last one delivered."""
    from hermesish.commands.reminder_actions import find, finish

    opened = open_workspace(workspace)
    print_text(finish(opened, find(opened, " ".join(reminder or ()))))


@app.command()
def snooze(
    when: Annotated[list[str] | None, Argument(metavar="[WHEN]", show_default=False)] = None,
    workspace: WorkspaceName = None,
) -> None:
    """Have the last reminder come again, by default in 10 minutes."""
    from hermesish.commands import reminder_actions as actions

    opened = open_workspace(workspace)
    print_text(actions.snooze(opened, actions.find(opened, ""), " ".join(when or ())))


@app.command()
def remove(
    reminder: Annotated[list[str], Argument(metavar="REMINDER")], workspace: WorkspaceName = None
) -> None:
    """Remove a reminder, by its number or words. `history undo` restores it."""
    from hermesish.commands import reminder_actions as actions

    opened = open_workspace(workspace)
    print_text(actions.remove(opened, actions.find(opened, " ".join(reminder))))


@app.command()
def run(
    now: Now = None,
    timer: Annotated[
        bool, Option("--timer", help="Nobody reads the output, so printing is no delivery.")
    ] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Deliver what is due, once: on the desktop, through ntfy, and here."""
    from hermesish.cli.reminder_run import run_reminders

    raise Exit(run_reminders(workspace, now, from_timer=timer, as_json=as_json))


@app.command()
def install(
    remove: Annotated[bool, Option("--remove", help="Remove the timer.")] = False,
    using: Annotated[
        str | None, Option("--using", metavar="TIMER", help="systemd, launchd or cron.")
    ] = None,
    yes: Yes = False,
    workspace: WorkspaceName = None,
) -> None:
    """Have the system's timer start `reminders run` each minute. It shows what it will write."""
    from hermesish.reminders.timers import installed_timers, timer_for

    installed = installed_timers(paths.workspace(workspace))
    if remove:
        for timer in installed:
            timer.remove()
        print_text("Removed the timer." if installed else "This workspace has no timer.")
        return
    opened = open_workspace(workspace)
    timer = timer_for(opened.path, using)
    print_text(timer.preview())
    _warn_of_gaps(opened.settings)
    if not yes:
        confirm("Write this and start the timer?", without_terminal="Add --yes to write this.")
    timer.install()
    for other in installed:
        if other.kind != timer.kind:
            other.remove()
    print_text(f"{timer.kind} now checks each minute. `reminders install --remove` stops it.")


def _warn_of_gaps(settings: "Settings") -> None:
    import os

    from hermesish.llm.keys import key_owner
    from hermesish.reminders.channels import outside_channels

    if not outside_channels(settings.reminders.ntfy):
        warn("The timer has no way to reach you yet. Install notify-send, or set reminders.ntfy.")
    if os.environ.get("HERMESISH_REMINDERS__NTFY"):
        warn("The timer does not get your shell's variables. Put reminders.ntfy in config.toml.")
    if (owner := key_owner(settings.model)) and owner.variable_in_use:
        warn(f"The timer does not get ${owner.variable_in_use}. For `run:` jobs, use /key set.")
