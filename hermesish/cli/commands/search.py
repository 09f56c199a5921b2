"""`hermesish search` and `recall`."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from hermesish.cli.options import AsJson, WorkspaceName, open_workspace
from hermesish.cli.output import format_hits, print_json, print_text, warn
from hermesish.errors import UsageError
from hermesish.schema.results import Hit, format_why, to_json_dict

if TYPE_CHECKING:
    from hermesish.workspace import Workspace

When = Annotated[
    str | None, typer.Option(metavar="DATE", help='Such as 2026-03-14, 2026-03 or "last week".')
]


def search(
    context: typer.Context,
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    k: Annotated[int, typer.Option("-k", min=1, help="How many hits at most.")] = 10,
    since: When = None,
    until: When = None,
    role: Annotated[str | None, typer.Option(metavar="user|assistant|tool")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID")] = None,
    kind: Annotated[
        str | None, typer.Option(help="message, memory, note, core, skill or attachment.")
    ] = None,
    meaning: Annotated[
        bool, typer.Option("--meaning", help="Use embeddings too, downloading them if need be.")
    ] = False,
    around: Annotated[
        int, typer.Option("--context", "-C", min=0, max=50, help="Messages around each hit.")
    ] = 1,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Search past messages, notes and memories, best first.

    A query may be words or a question, with "a phrase", -word, "you said" or a date.
    """
    opened = open_workspace(context, workspace)
    opened.embeddings.fast_start = True
    hits = opened.search(
        " ".join(query),
        k,
        since=_moment(since, "--since", opened),
        until=_moment(until, "--until", opened),
        role=role,
        session=session,
        kind=kind,
        meaning=meaning or None,
    )
    if as_json:
        _write_records(hits)
    elif hits:
        print(format_hits(hits, lambda hit: opened.around(hit, around)))
    else:
        warn("Nothing found.")


def recall(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    now: Annotated[str | None, typer.Option(metavar="DATE", help="As of this time.")] = None,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """Show what would come to mind, unasked, at that message."""
    opened = open_workspace(context, workspace)
    hits = opened.recall(" ".join(text), now=_moment(now, "--now", opened))
    if as_json:
        _write_records(hits)
    for hit in () if as_json else hits:
        print(format_hits([hit]))
        print_text(f"  {format_why(hit.score, hit.why)}")
    if not hits:
        warn("Nothing comes to mind.")


def _write_records(hits: Sequence[Hit]) -> None:
    for hit in hits:
        print_json(to_json_dict(hit))


def _moment(text: str | None, option: str, workspace: "Workspace") -> datetime | None:
    """A time as given; or of a day, month or year, the start for --since and otherwise the end."""
    from hermesish.nlp.dates import find_date_mention
    from hermesish.nlp.tokenizer import normalize_line
    from hermesish.store.chat_file import parse_time

    if text is None:
        return None
    if ":" in text:
        try:
            return parse_time(text, option)
        except UsageError:
            pass
    now, wanted = workspace.clock(), normalize_line(text)
    for form in (wanted, f"in {wanted}", f"on {wanted}"):
        named = find_date_mention(form, now)
        if named and (named.start, named.end) == (0, len(form)):
            past = [span for span in named.spans if span[0] <= now.timestamp()]
            start, end = (past or named.spans)[0]
            return datetime.fromtimestamp(start if option == "--since" else end - 0.001, now.tzinfo)
    raise UsageError(
        f'{option} takes a date such as 2026-03-14, 2026-03, "last week" or 先月, not “{text}”.'
    )
