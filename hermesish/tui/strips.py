"""What Rich draws, as the lines that the transcript shows."""

from functools import lru_cache
from io import StringIO

from rich.console import Console, RenderableType
from rich.theme import Theme
from textual.strip import Strip

from hermesish.tui.palette import Palette
from hermesish.tui.wrapping import without_break_points


@lru_cache
def _console(palette: Palette) -> Console:
    styles = {f"markdown.h{level}": f"bold {palette.accent}" for level in range(1, 7)}
    accented = ("link", "item.bullet", "item.number", "table.header", "list")
    styles |= {f"markdown.{name}": palette.accent for name in accented}
    quiet = ("link_url", "block_quote", "hr", "table.border")
    styles |= {f"markdown.{name}": palette.quiet for name in quiet}
    styles["markdown.code"] = palette.code
    return Console(file=StringIO(), color_system="truecolor", theme=Theme(styles), emoji=False)


def to_strips(renderable: RenderableType, width: int, palette: Palette) -> list[Strip]:
    console = _console(palette)
    options = console.options.update(
        width=max(4, width), height=None, highlight=False, markup=False
    )
    lines = console.render_lines(renderable, options, pad=False)
    return [Strip(without_break_points(line)) for line in lines]
