"""A tool call as lines of styled text: a heading with its mark, then its output or its diff."""

from collections.abc import Iterator, Sequence
from itertools import islice

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from hermesish.context.tool_entry import MARKS, ToolEntry
from hermesish.text import lazy_pattern, one_line, printable
from hermesish.tui.palette import Palette

_MAX_ROWS, _MAX_LINE_CHARACTERS = 3000, 20_000
_SHORT_LINE = 70
_HUNK = lazy_pattern(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


def has_more(entry: ToolEntry) -> bool:
    """Whether expanding it may show something new."""
    summary = entry.summary
    is_long = any(len(line) > _SHORT_LINE for line in (entry.full_subject, *summary.preview))
    return is_long or summary.lines != summary.preview or "\n" in entry.full_subject


def render_call(entry: ToolEntry, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    summary, width = entry.summary, max(width, 12)
    heading, is_cut = _heading(entry, width, palette, expanded)
    rows = [heading]
    if expanded and is_cut:
        subject = entry.full_subject.split("\n")
        rows += islice(_output(subject, "    ", width, palette, None, True), _MAX_ROWS)
    if summary.is_diff:
        body = _diff(summary.lines, summary.preview, width, palette, expanded)
    else:
        colour = None if summary.status in ("failed", "refused") else palette.quiet
        lines = summary.lines if expanded else summary.preview
        body = _output(lines, "  │ ", width, palette, colour, expanded)
    rows += islice(body, _MAX_ROWS)
    if next(body, None) is not None:
        rows.append(Strip([Segment("  … too long to show here", Style(color=palette.quiet))]))
    return rows


def _heading(entry: ToolEntry, width: int, palette: Palette, expanded: bool) -> tuple[Strip, bool]:
    """One line, in which the subject gives way to the outcome; and whether the subject is cut."""
    summary, quiet = entry.summary, Style(color=palette.quiet)
    colour = {
        "running": palette.accent,
        "succeeded": palette.code,
        "failed": palette.removed,
    }.get(summary.status, palette.warning)
    start = [
        Segment(f"{MARKS[summary.status]} ", Style(color=colour, bold=True)),
        Segment(f"{printable(one_line(entry.call.name, 40))} ", Style(bold=True)),
    ]
    end = [Segment("  ")] if summary.outcome and entry.subject else []
    if summary.is_diff and summary.outcome.startswith("+"):
        added, _, removed = summary.outcome.partition(" ")
        end.append(Segment(f"{added} ", Style(color=palette.code)))
        end.append(Segment(removed, Style(color=palette.removed)))
    else:
        style = quiet if summary.status == "succeeded" else Style(color=colour)
        end.append(Segment(printable(summary.outcome), style))
    if has_more(entry):
        end.append(Segment(" ▾" if expanded else " ▸", quiet))
    room = width - Segment.get_line_length([*start, *end])
    subject = _cut(printable(entry.subject), max(8, room))
    return Strip([*start, Segment(subject), *end]), subject != entry.full_subject


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def _fit(line: str, width: int, wrap: bool) -> list[str]:
    shown = printable(line[:_MAX_LINE_CHARACTERS]).expandtabs(4)
    if len(line) > _MAX_LINE_CHARACTERS:
        shown += "…"
    return (chop_cells(shown, width) or [""]) if wrap else [_cut(shown, width)]


def _output(
    lines: Sequence[str], margin: str, width: int, palette: Palette, colour: str | None, wrap: bool
) -> Iterator[Strip]:
    start, style = Segment(margin, Style(color=palette.quiet)), Style(color=colour)
    for line in lines:
        for piece in _fit(line, width - len(margin), wrap):
            yield Strip([start, Segment(piece, style)])


def _numbered(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each line of a diff after its number in the file: the old one if it was removed."""
    old = new = 0
    for line in lines:
        if hunk := _HUNK.match(line):
            if old or new:
                yield "⋮", ""
            old, new = int(hunk[1]), int(hunk[2])
        elif line.startswith("\\") or not (old or new):
            yield "", line
        else:
            yield str(old if line.startswith("-") else new), line
            old += not line.startswith("+")
            new += not line.startswith("-")


def _diff(
    lines: Sequence[str], preview: Sequence[str], width: int, palette: Palette, expanded: bool
) -> Iterator[Strip]:
    rows = _numbered(lines)
    if expanded:
        shown = list(islice(rows, _MAX_ROWS + 1))
    else:
        shown = [next(row for row in rows if row[1] == line) for line in preview]
    digits = max((len(number) for number, _ in shown), default=0)
    styles = {
        "+": Style(color=palette.code, bgcolor=palette.added_background),
        "-": Style(color=palette.removed, bgcolor=palette.removed_background),
    }
    quiet, room = Style(color=palette.quiet), max(2, width - digits - 5)
    for number, line in shown:
        style = styles.get(line[:1], quiet)
        for index, piece in enumerate(_fit(line[1:], room, expanded)):
            margin = Segment(f"  {'' if index else number:>{digits}} ", quiet)
            yield Strip([margin, Segment(f"{line[:1]:1} {set_cell_size(piece, room)}", style)])
