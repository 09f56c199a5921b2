"""The transcript: one widget that draws lines, and lays out only the entries near the view."""

from bisect import bisect_right
from collections.abc import Iterable

from msgspec import Struct
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from hermesish.context.transcript import Entry
from hermesish.tui.palette import Palette, palette_of
from hermesish.tui.render import is_expandable, render

_ITEMS_PER_PAGE = 40
_COMPACT_KINDS = {"quiet", "tool"}
"""No blank line goes between two of these."""


class _Item(Struct):
    entry: Entry
    expanded: bool = False
    cache: tuple[tuple[int, Palette, bool], list[Strip]] | None = None

    def lines(self, width: int, palette: Palette) -> list[Strip]:
        key = (width, palette, self.expanded)
        if self.cache is None or self.cache[0] != key:
            self.cache = (key, render(self.entry, width, palette, expanded=self.expanded))
        return self.cache[1]


class TranscriptView(ScrollView, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[_Item] = []
        self._streaming: list[_Item] = []
        self._first = self._end = 0
        """The range of items that is laid out."""
        self._strips: list[Strip] = []
        self._item_starts: list[int] = []
        self._following = True
        self._in_layout = False
        self._expand_all = False
        self._highlighted: int | None = None

    def load(self, entries: Iterable[Entry]) -> None:
        self._items = [_Item(entry, self._expand_all) for entry in entries]
        self._streaming, self._highlighted = [], None
        self.follow()

    def add(self, entry: Entry) -> None:
        self._end += self._end == len(self._items)
        self._items.append(_Item(entry, self._expand_all))
        self._lay_out()

    def set_live(self, entries: Iterable[Entry]) -> None:
        """The reply as it streams, after everything else."""
        self._streaming = [_Item(entry, self._expand_all) for entry in entries]
        self._lay_out()

    def follow(self) -> None:
        self._following, self._highlighted = True, None
        self._lay_out()

    def jump_to(self, id: str) -> bool:
        found = next((index for index, item in enumerate(self._items) if item.entry.id == id), None)
        if found is None:
            return False
        self._items[found].expanded = True
        self._highlighted, self._following = found, False
        self._first = max(0, found - _ITEMS_PER_PAGE)
        self._end = min(len(self._items), found + _ITEMS_PER_PAGE)
        self._lay_out((found, -2))
        return True

    def toggle_details(self) -> None:
        self._expand_all = not self._expand_all
        for item in self._items + self._streaming:
            item.expanded = self._expand_all
        self._lay_out()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._lay_out())

    def on_resize(self) -> None:
        self._lay_out()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and self._item_starts and not self.text_selection:
            index, _ = self._locate(self.scroll_offset.y + offset.y)
            item = (self._items + self._streaming)[index]
            if is_expandable(item.entry) and self.scroll_offset.y + offset.y < len(self._strips):
                item.expanded, self._following = not item.expanded, False
                self._lay_out()
                self._scroll_to_item(index)

    def _scroll_to_item(self, index: int) -> None:
        """Scroll just enough to show all of an item, or else its start."""
        edges = [*self._item_starts, len(self._strips)]
        top, end = edges[index - self._first], edges[index - self._first + 1]
        y = min(top, max(self.scroll_offset.y, end - self.size.height))
        self.scroll_to(y=y, animate=False, immediate=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._in_layout or not self._item_starts:
            return
        at_the_bottom = new_value >= self.max_scroll_y - 0.5
        self._following = at_the_bottom and self._end == len(self._items)
        anchor = self._locate(round(new_value))
        if new_value < 1 and self._first:
            self._first = max(0, self._first - _ITEMS_PER_PAGE)
            self._lay_out(anchor)
        elif at_the_bottom and not self._following:
            self._end = min(len(self._items), self._end + _ITEMS_PER_PAGE)
            self._lay_out(anchor)

    def _locate(self, y: int) -> tuple[int, int]:
        """The item at this line, and how far into it the line is."""
        index = max(0, bisect_right(self._item_starts, y) - 1)
        return self._first + index, y - self._item_starts[index]

    def _lay_out(self, anchor: tuple[int, int] | None = None) -> None:
        """`anchor` is the item, and the line within it, to keep at the top of the view."""
        width = self.scrollable_content_region.width - 1
        if width <= 0:
            return
        if self._following:
            self._end = len(self._items)
            self._first = max(0, self._end - max(_ITEMS_PER_PAGE, self.size.height))
        elif anchor is None and self._item_starts:
            anchor = self._locate(self.scroll_offset.y)
        palette = palette_of(self)
        shown = self._items[self._first : self._end]
        shown += self._streaming if self._end == len(self._items) else []
        self._strips, self._item_starts, previous_kind = [], [], None
        for item in shown:
            if previous_kind and not {previous_kind, item.entry.kind} <= _COMPACT_KINDS:
                self._strips.append(Strip([]))
            self._item_starts.append(len(self._strips))
            self._strips += item.lines(width, palette)
            previous_kind = item.entry.kind
        self._in_layout = True
        self.virtual_size = Size(width, len(self._strips))
        y = self.max_scroll_y
        if anchor and not self._following and anchor[0] - self._first < len(self._item_starts):
            y = min(y, max(0, self._item_starts[anchor[0] - self._first] + anchor[1]))
        self.scroll_to(y=y, animate=False, immediate=True, force=True)
        self._following = y >= self.max_scroll_y and self._end == len(self._items)
        self._in_layout = False
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        width, style = self.size.width, self.rich_style
        if y >= len(self._strips):
            return Strip.blank(width, style)
        strip = self._strips[y]
        if strip.cell_length and self._locate(y)[0] == self._highlighted:
            style += Style(bgcolor=self.app.theme_variables["panel"][:7])
        if self.text_selection and (span := self.text_selection.get_span(y)):
            text = strip.text
            start, end = (cell_len(text[:edge] if edge >= 0 else text) for edge in span)
            selected = Segment.apply_style(strip.crop(start, end), post_style=Style(reverse=True))
            strip = Strip([*strip.crop(0, start), *selected, *strip.crop(end)])
        return strip.apply_style(style).crop_extend(0, width, style).apply_offsets(0, y)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        return selection.extract("\n".join(strip.text.rstrip() for strip in self._strips)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()
