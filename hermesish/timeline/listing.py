"""A timeline as text for the user."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from hermesish.paths import for_display
from hermesish.store.activity import SessionActivity
from hermesish.text import pluralize
from hermesish.timeline.timeline import Timeline

DEFAULT_PERIOD = "past week"

_MAX_PAGE_SESSIONS = 100


def format_days(timeline: Timeline, sessions: Iterable[SessionActivity]) -> Iterator[str]:
    """A block of lines for each day."""
    for day, entries in groupby(map(timeline.entry, sessions), lambda entry: entry.time.date()):
        lines = [f"{day:%a %Y-%m-%d}"]
        for entry in entries:
            # A title that is only the first message would repeat the gist.
            title = "" if entry.title.rstrip("…")[-30:] in entry.gist else entry.title
            size = pluralize(entry.messages, "message")
            folder = entry.folder and for_display(Path(entry.folder))
            heading = (f"{entry.time:%H:%M}", entry.session, size, folder, title)
            lines += [f"  {'  '.join(filter(None, heading))}", f"    {entry.gist}"]
        yield "\n".join(lines)


def format_page(timeline: Timeline) -> str:
    """As much as a chat should show at once."""
    selection = timeline.select(_MAX_PAGE_SESSIONS)
    blocks = list(format_days(timeline, selection.sessions))
    if selection.left_out:
        blocks.append(f"{selection.left_out} `hermesish timeline {timeline.period}` lists all.")
    return "\n".join(blocks) or nothing_said(timeline)


def nothing_said(timeline: Timeline) -> str:
    return f"There are no messages from {timeline.period}."
