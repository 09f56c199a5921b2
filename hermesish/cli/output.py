"""Writing to the terminal or a pipe. Text from users and models never acts as control codes."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from hermesish.schema.results import Hit
from hermesish.store.jsonl import dumps
from hermesish.text import one_line, printable


def print_text(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, flush=True)


def warn(text: str) -> None:
    print(f"hermesish: {printable(text)}", file=sys.stderr, flush=True)


def print_json(record: dict[str, Any]) -> None:
    print(dumps(record), flush=True)


def uses_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def styled(text: str, code: str) -> str:
    return f"\x1b[{code}m{printable(text)}\x1b[0m" if uses_colour() else printable(text)


def format_hits(
    hits: Iterable[Hit],
    around: Callable[[Hit], list[tuple[str, str, str]]] | None = None,
    *,
    colour: bool = True,
) -> str:
    paint = styled if colour else lambda text, code: printable(text)
    blocks = []
    for hit in hits:
        line, at = "", 0
        for start, end in hit.highlights:
            line += printable(hit.snippet[at:start]) + paint(hit.snippet[start:end], "1;33")
            at = end
        when = hit.when if hit.times > 1 else f"{hit.time:%Y-%m-%d %H:%M}"
        where = f"{when}  {hit.role or hit.kind}  {hit.session or hit.source}"
        where += "  superseded" if hit.superseded_by else ""
        line = f"  {line}{printable(hit.snippet[at:])}"
        lines = [
            line if id == hit.id else paint(f"    {who}: {one_line(text, 66)}", "2")
            for id, who, text in (around(hit) if around else ())
        ]
        blocks.append("\n".join([paint(where, "36"), *(lines or [line])]))
    return ("\n\n" if around else "\n").join(blocks)
