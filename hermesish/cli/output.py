"""Writing to the terminal or a pipe. Text from users and models never acts as control codes."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from hermesish.schema.results import Hit, format_occasions, to_json_dict
from hermesish.store.jsonl import dumps
from hermesish.text import one_line, printable

T = TypeVar("T")


def print_text(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, flush=True)


def write_stderr(text: str) -> None:
    with suppress(OSError):  # The terminal has closed, and there is nowhere else to say it.
        print(text, end="", file=sys.stderr, flush=True)


def warn(text: str) -> None:
    write_stderr(f"hermesish: {printable(text)}\n")


def print_json(record: dict[str, Any]) -> None:
    print(dumps(record), flush=True)


def print_result(as_json: bool, record: dict[str, Any], text: str) -> None:
    if as_json:
        print_json(record)
    else:
        print_text(text)


def print_all(as_json: bool, items: Iterable[object], text: str, *, if_empty: str = "") -> None:
    """A JSON line for each item, or else the text that describes them all."""
    if as_json:
        for item in items:
            print_json(item if isinstance(item, dict) else to_json_dict(item))
    elif text:
        print_text(text)
    elif if_empty:
        warn(if_empty)


def print_each(
    as_json: bool, items: Sequence[T], to_text: Callable[[T], str], *, if_empty: str = ""
) -> None:
    print_all(as_json, items, "" if as_json else "\n".join(map(to_text, items)))
    if not items and if_empty:
        warn(if_empty)


def report_width() -> int:
    return min(shutil.get_terminal_size().columns, 110)


def uses_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def format_hits(
    hits: Iterable[Hit],
    around: Callable[[Hit], list[tuple[str, str, str]]] | None = None,
    *,
    colour: bool = True,
) -> str:
    """`around` gives the messages to show before and after a hit."""

    def styled(text: str, code: str) -> str:
        text = printable(text)
        return f"\x1b[{code}m{text}\x1b[0m" if colour and uses_colour() else text

    blocks = []
    for hit in hits:
        snippet, position = "  ", 0
        for start, end in hit.highlights:
            snippet += printable(hit.snippet[position:start])
            snippet += styled(hit.snippet[start:end], "1;33")
            position = end
        snippet += printable(hit.snippet[position:])
        when = hit.when if hit.times > 1 and not hit.event else f"{hit.time:%Y-%m-%d %H:%M}"
        heading = f"{when}  {hit.role or hit.kind}  {hit.session or hit.citation}"
        heading += f"  {hit.event}, {format_occasions(hit.occasions)}" if hit.event else ""
        heading += "  superseded" if hit.superseded_by else ""
        lines = [
            snippet if id == hit.id else styled(f"    {role}: {one_line(text, 66)}", "2")
            for id, role, text in (around(hit) if around else ())
        ]
        blocks.append("\n".join([styled(heading, "36"), *(lines or [snippet])]))
    return ("\n\n" if around else "\n").join(blocks)
