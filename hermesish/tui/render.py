"""Transcript entries as lines of styled text."""

from functools import lru_cache
from io import StringIO
from itertools import pairwise
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from hermesish.context.tool_entry import ToolEntry
from hermesish.context.transcript import Entry, TranscriptEntry
from hermesish.text import lazy_pattern, pluralize, printable
from hermesish.tui.emphasis import cjk_emphasis
from hermesish.tui.palette import DARK as DARK
from hermesish.tui.palette import Palette
from hermesish.tui.palette import palette_of as palette_of
from hermesish.tui.render_call import has_more, render_call
from hermesish.tui.wrapping import with_break_points, without_break_points

# Without HTML, so that List<T> stays as it was written.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.use(cjk_emphasis)
_INDENT = lazy_pattern(r"(?<=\n) +")
_LINE_PREFIX = lazy_pattern(r"\S.{0,40}?  +| *(?:\d+\. |- )?")
_COLLAPSE_LINES, _COLLAPSE_CHARACTERS = 12, 2000
_CARD_HITS, _CARD_WIDTH = 3, 100
_MAX_CHARACTERS, _MAX_INDENTED_CHARACTERS = 100_000, 20_000


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 1))


class _Markdown(Markdown):
    elements: ClassVar = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, source: str, palette: Palette) -> None:
        # Without hyperlinks, a link's real address is shown beside its text.
        super().__init__("", code_theme=palette.syntax, hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        if self.parsed and self.parsed[0].type == "paragraph_open":
            # Small models write code without a fence, and Markdown would drop its indentation.
            self.parsed = _PARSER.parse(_INDENT.sub(lambda match: "\xa0" * len(match[0]), source))
        for token in (child for block in self.parsed for child in block.children or ()):
            # Parsing turns &#27; into a real escape character.
            token.content = with_break_points(printable(token.content).replace("\xa0", " "))
            if token.type == "softbreak":  # In a chat, a line break is intended.
                token.type = "hardbreak"


@lru_cache
def _console(palette: Palette) -> Console:
    styles = {f"markdown.h{level}": f"bold {palette.accent}" for level in range(1, 7)}
    accented = ("link", "item.bullet", "item.number", "table.header", "list")
    styles |= {f"markdown.{name}": palette.accent for name in accented}
    quiet = ("link_url", "block_quote", "hr", "table.border")
    styles |= {f"markdown.{name}": palette.quiet for name in quiet}
    styles["markdown.code"] = palette.code
    return Console(file=StringIO(), color_system="truecolor", theme=Theme(styles), emoji=False)


def _to_strips(renderable: RenderableType, width: int, palette: Palette) -> list[Strip]:
    console = _console(palette)
    options = console.options.update(
        width=max(4, width), height=None, highlight=False, markup=False
    )
    lines = console.render_lines(renderable, options, pad=False)
    return [Strip(without_break_points(line)) for line in lines]


@lru_cache(maxsize=256)
def _markdown_block(source: str, width: int, palette: Palette) -> list[Strip]:
    lines = _to_strips(_Markdown(source, palette), width, palette)
    non_blank = [index for index, line in enumerate(lines) if line.text.strip()]
    if not non_blank:  # Markdown hides some text, such as a link definition. Show it as written.
        return _to_strips(Text(source.strip()), width, palette)
    return lines[non_blank[0] : non_blank[-1] + 1]


def _markdown(text: str, width: int, palette: Palette) -> list[Strip]:
    """Block by block, so that a streaming reply redraws only its last block."""
    source = text.split("\n")
    spans = [token.map for token in _PARSER.parse(text) if token.level == 0 and token.map]
    edges = sorted({0, len(source), *(edge for span in spans for edge in span)})
    lines: list[Strip] = []
    for start, end in pairwise(edges):
        if (block := "\n".join(source[start:end])).strip():
            lines += [Strip([])] if lines else []
            lines += _markdown_block(block, width, palette)
    return lines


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
        rest = _to_strips(body, width - cell_len(prefix), palette)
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
        lines = _to_strips(text, width - 4, palette)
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
        return _to_strips(Text(text, style, overflow="fold"), width - indent, palette)

    if isinstance(entry, ToolEntry):
        return render_call(entry, width, palette, expanded=expanded)
    if entry.kind == "recall":
        return _recall_card(entry, width, palette, expanded)
    if entry.kind == "assistant" and len(entry.text) <= _MAX_CHARACTERS:
        lines = _markdown(printable(entry.text), width - 2, palette)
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
            detail = _to_strips(diff, width - 4, palette)
        else:
            detail = plain(entry.detail, palette.quiet, 4)
        lines += _with_margin("  │ ", "  │ ", detail, palette.quiet)
    return lines
