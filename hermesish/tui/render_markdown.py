"""A reply's Markdown as lines of styled text."""

from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.syntax import Syntax
from rich.text import Text
from textual.strip import Strip

from hermesish.text import lazy_pattern, printable
from hermesish.tui.emphasis import cjk_emphasis
from hermesish.tui.palette import Palette
from hermesish.tui.strips import to_strips
from hermesish.tui.wrapping import with_break_points

# Without HTML, so that List<T> stays as it was written.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.use(cjk_emphasis)
_INDENT = lazy_pattern(r"(?<=\n) +")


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


@lru_cache(maxsize=256)
def _markdown_block(source: str, width: int, palette: Palette) -> list[Strip]:
    lines = to_strips(_Markdown(source, palette), width, palette)
    non_blank = [index for index, line in enumerate(lines) if line.text.strip()]
    if not non_blank:  # Markdown hides some text, such as a link definition. Show it as written.
        return to_strips(Text(source.strip()), width, palette)
    return lines[non_blank[0] : non_blank[-1] + 1]


def render_markdown(text: str, width: int, palette: Palette) -> list[Strip]:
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
