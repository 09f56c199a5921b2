"""Transcript entries as lines of styled text."""

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from hermesish.context.tool_entry import ToolEntry
from hermesish.context.transcript import Entry, TranscriptEntry
from hermesish.text import lazy_pattern, pluralize, printable
from hermesish.tui.palette import DARK as DARK
from hermesish.tui.palette import Palette
from hermesish.tui.palette import palette_of as palette_of
from hermesish.tui.render_call import has_more, render_call
from hermesish.tui.strips import to_strips
from hermesish.tui.wrapping import with_break_points

_LINE_PREFIX = lazy_pattern(r"\S.{0,40}?  +| *(?:\d+\. |- )?")
_COLLAPSE_LINES, _COLLAPSE_CHARACTERS = 12, 2000
_CARD_HITS, _CARD_WIDTH = 3, 100
_MAX_CHARACTERS, _MAX_INDENTED_CHARACTERS = 100_000, 20_000


def _with_margin(mark: str, rest: str, lines: list[Strip], colour: str | None) -> list[Strip]:
    style = Style(color=colour)
    return [
        Strip([Segment(rest if index else mark, style), *line]) for index, line in enumerate(lines)
    ]


def _with_hanging_indent(text: str, width: int, palette: Palette) -> list[Strip]:
    """Continue a wrapped line under its second column, or at its own indentation."""
    lines = []
    for line in text.split("\n"):
        match = _LINE_PREFIX.match(line)
        prefix = match[0] if match and cell_len(match[0]) <= width // 2 else ""
        body = Text(with_break_points(line[len(prefix) :]), overflow="fold")
        rest = to_strips(body, width - cell_len(prefix), palette)
        lines += _with_margin(prefix, " " * cell_len(prefix), rest, None)
    return lines


def coloured_diff(text: str, palette: Palette) -> Text:
    colours = {"+": palette.code, "-": palette.removed, "@": palette.quiet}
    lines = printable(text).split("\n")
    return Text("\n", overflow="fold").join(Text(line, colours.get(line[:1], "")) for line in lines)


def _recall_card(
    entry: TranscriptEntry, width: int, palette: Palette, expanded: bool
) -> list[Strip]:
    hits, rows, is_cut = entry.detail.split("\n"), [], False
    width = max(12, min(width, _CARD_WIDTH))
    for hit in hits if expanded else hits[:_CARD_HITS]:
        when, colon, said = printable(hit).partition(": ")
        text = Text.assemble(
            (when + colon, palette.quiet), with_break_points(said), overflow="fold"
        )
        lines = to_strips(text, width - 4, palette)
        rows += lines if expanded else lines[:2]
        is_cut |= len(lines) > 2
    left_out = len(hits) - _CARD_HITS
    footer = f" ▸ {left_out} more " if left_out > 0 else " ▸ more " if is_cut else ""
    border = Style(color=palette.memory)

    def edge(left: str, label: str, right: str) -> Strip:
        label = label[: width - 3]
        rest = Segment("─" * (width - 3 - len(label)) + right, border)
        return Strip([Segment(f"{left}─", border), Segment(label, border + Style(bold=True)), rest])

    sides = Segment("│ ", border), Segment(" │", border)
    body = [Strip([sides[0], *row.crop_extend(0, width - 4, None), sides[1]]) for row in rows]
    return [edge("╭", " Remembered ", "╮"), *body, edge("╰", "" if expanded else footer, "╯")]


def is_expandable(entry: Entry) -> bool:
    if isinstance(entry, ToolEntry):
        return has_more(entry)
    is_long = entry.text.count("\n") > _COLLAPSE_LINES or len(entry.text) > _COLLAPSE_CHARACTERS
    return bool(entry.detail) or (entry.kind == "user" and is_long)


def render(entry: Entry, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    def plain(text: str, style: str = "", indent: int = 2) -> list[Strip]:
        if len(text) > _MAX_CHARACTERS:
            text = f"{text[:_MAX_CHARACTERS]}\n… the rest is in the log; /export saves all of it."
        text = with_break_points(printable(text))
        return to_strips(Text(text, style, overflow="fold"), width - indent, palette)

    if isinstance(entry, ToolEntry):
        return render_call(entry, width, palette, expanded=expanded)
    if entry.kind == "recall":
        return _recall_card(entry, width, palette, expanded)
    if entry.kind == "assistant" and len(entry.text) <= _MAX_CHARACTERS:
        from hermesish.tui.render_markdown import render_markdown  # A new chat starts without it.

        lines = render_markdown(printable(entry.text), width - 2, palette)
        return _with_margin("  ", "  ", lines, palette.quiet)
    if entry.kind == "user":
        if is_expandable(entry) and not expanded:
            first_lines = entry.text[: _COLLAPSE_CHARACTERS // 2].split("\n")
            start = "\n".join(first_lines[: _COLLAPSE_LINES // 2])
            more = f"▸ {pluralize(len(entry.text) - len(start), 'more character')}"
            lines = plain(start, "bold") + plain(more, palette.quiet)
        else:
            lines = plain(entry.text, "bold")
        return _with_margin("▌ ", "▌ ", lines, palette.accent)
    if entry.kind == "warning":
        return _with_margin("! ", "  ", plain(entry.text, palette.warning), palette.warning)
    if entry.kind != "quiet":
        if len(entry.text) <= _MAX_INDENTED_CHARACTERS:
            lines = _with_hanging_indent(printable(entry.text), width - 2, palette)
        else:
            lines = plain(entry.text)
        return _with_margin("  ", "  ", lines, palette.quiet)
    mark = ("▾ " if expanded else "▸ ") if entry.detail else "· "
    lines = _with_margin(mark, "  ", plain(entry.text, palette.quiet), palette.quiet)
    if expanded and entry.detail:
        if entry.detail.startswith("@@ "):
            diff = coloured_diff(entry.detail[:_MAX_CHARACTERS], palette)
            detail = to_strips(diff, width - 4, palette)
        else:
            detail = plain(entry.detail, palette.quiet, 4)
        lines += _with_margin("  │ ", "  │ ", detail, palette.quiet)
    return lines
