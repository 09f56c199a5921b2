"""`hermesish search` and `recall`."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from typer import Argument, Option

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import format_hits, print_all, print_json, print_text, warn
from hermesish.errors import UsageError
from hermesish.schema.results import format_why, to_json_dict
from hermesish.text import one_line

DateOption = Annotated[
    str | None, Option(metavar="DATE", help='Such as 2026-03-14, 2026-03 or "last week".')
]


def search(
    query: Annotated[list[str], Argument(metavar="QUERY")],
    k: Annotated[int, Option("-k", min=1, help="The number of results.")] = 10,
    since: DateOption = None,
    until: DateOption = None,
    role: Annotated[str | None, Option(metavar="user|assistant|tool", help="Who wrote it.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="Only this session.")] = None,
    kind: Annotated[
        str | None, Option(help="message, memory, note, core, skill, attachment or work.")
    ] = None,
    meaning: Annotated[
        bool, Option("--meaning", help="Match by meaning too. May download a model.")
    ] = False,
    around: Annotated[
        int, Option("--context", "-C", min=0, max=50, help="Messages to show around each result.")
    ] = 1,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Search past messages, notes and memories, best first.

    A query may be words or a question, with "a phrase", -word, "you said" or a date.
    """
    opened = open_workspace(workspace)
    opened.embeddings.fast_start = True
    hits = opened.search(
        " ".join(query),
        k,
        since=_parse_date(since, "--since", opened.clock()),
        until=_parse_date(until, "--until", opened.clock()),
        role=role,
        session=session,
        kind=kind,
        meaning=meaning or None,
    )
    if hits and not as_json:
        print(format_hits(hits, lambda hit: opened.around(hit, around)))
    else:
        print_all(as_json, hits, "", if_empty="Nothing found.")


def recall(
    text: Annotated[list[str], Argument(metavar="TEXT")],
    now: Annotated[str | None, Option(metavar="DATE", help="Act as if it were this date.")] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Show which past messages and memories the model would be given if you sent TEXT."""
    opened = open_workspace(workspace)
    hits = opened.recall(" ".join(text), now=_parse_date(now, "--now", opened.clock()))
    for hit in hits:
        if as_json:
            print_json(to_json_dict(hit))
        else:
            print(format_hits([hit]))
            for related in hit.related:
                label = f"{related.relation.replace('_', ' ')}, {related.time:%Y-%m-%d}"
                print_text(f"  ↳ {label}: {one_line(related.text, 200)}")
            print_text(f"  {format_why(hit.score, hit.why)}")
    if not hits:
        warn("Nothing is relevant enough to recall.")


def _parse_date(text: str | None, option: str, now: datetime) -> datetime | None:
    """A day, month or year means its start for --since, and its end for the other options."""
    from hermesish.nlp.periods import parse_period
    from hermesish.store.chat_file import parse_time

    if text is None:
        return None
    if ":" in text:
        with suppress(UsageError):
            return parse_time(text, option)
    period = parse_period(text, now, option)
    return period.local_time(period.start if option == "--since" else period.end - 0.001)
