"""`hermesish timeline`."""

from typing import Annotated

from typer import Argument

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import print_all, print_text, warn


def timeline(
    period: Annotated[list[str] | None, Argument(metavar="[PERIOD]")] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Show what happened, day by day: each session of a period, with a gist.

    PERIOD is such as "last week", 2026-03, 先月 or "March 1 to March 5". Default: the past week.
    """
    from hermesish.nlp.periods import parse_period
    from hermesish.timeline.listing import DEFAULT_PERIOD, format_days, nothing_said

    opened = open_workspace(workspace)
    found = opened.timeline(parse_period(" ".join(period or [DEFAULT_PERIOD]), opened.clock()))
    if not any(found.days()):
        warn(nothing_said(found))
    elif as_json:
        print_all(as_json, map(found.entry, found.sessions(found.period)), "")
    else:
        for day in found.days():
            print_text("\n".join(format_days(found, found.sessions(day))))
