"""The transcript: one widget that draws lines, and lays out only the entries near the view."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from hermesish.context.transcript import TranscriptEntry
from hermesish.tui.render import Palette, is_expandable, palette_of, render

_PAGE = 40


@dataclass
class _Item:
    entry: TranscriptEntry
    expanded: bool = False
    drawn: tuple[tuple[int, Palette, bool], list[Strip]] | None = None

    def lines(self, width: int, palette: Palette) -> list[Strip]:
        key = (width, palette, self.expanded)
        if self.drawn is None or self.drawn[0] != key:
            self.drawn = (key, render(self.entry, width, palette, expanded=self.expanded))
        return self.drawn[1]


class TranscriptView(ScrollView, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[_Item] = []
        self._live: list[_Item] = []
        self._first = self._end = 0
        """The items that are laid out."""
        self._strips: list[Strip] = []
        self._tops: list[int] = []
        self._following = True
        self._arranging = False
        self._expand_all = False
        self._found: int | None = None

    @property
    def entries(self) -> list[TranscriptEntry]:
        return [item.entry for item in self._items + self._live]

    def load(self, entries: Iterable[TranscriptEntry]) -> None:
        self._items = [_Item(entry, self._expand_all) for entry in entries]
        self._live, self._found = [], None
        self.follow()

    def add(self, entry: TranscriptEntry) -> None:
        self._end += self._end == len(self._items)
        self._items.append(_Item(entry, self._expand_all))
        self._arrange()

    def set_live(self, entries: Iterable[TranscriptEntry]) -> None:
        """The reply as it streams, after everything else."""
        self._live = [_Item(entry, self._expand_all) for entry in entries]
        self._arrange()

    def follow(self) -> None:
        self._following, self._found = True, None
        self._arrange()

    def jump_to(self, id: str) -> bool:
        found = next((at for at, item in enumerate(self._items) if item.entry.id == id), None)
        if found is None:
            return False
        self._items[found].expanded = True
        self._found, self._following = found, False
        self._first, self._end = max(0, found - _PAGE), min(len(self._items), found + _PAGE)
        self._arrange((found, -2))
        return True

    def toggle_details(self) -> None:
        self._expand_all = not self._expand_all
        for item in self._items + self._live:
            item.expanded = self._expand_all
        self._arrange()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._arrange())

    def on_resize(self) -> None:
        self._arrange()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and self._tops and not self.text_selection:
            at, _ = self._locate(self.scroll_offset.y + offset.y)
            item = (self._items + self._live)[at]
            if is_expandable(item.entry) and self.scroll_offset.y + offset.y < len(self._strips):
                item.expanded, self._following = not item.expanded, False
                self._arrange()
                self._reveal(at)

    def _reveal(self, at: int) -> None:
        """Scroll just enough to show all of an item, or else its start."""
        top, end = [*self._tops, len(self._strips)][at - self._first : at - self._first + 2]
        y = min(top, max(self.scroll_offset.y, end - self.size.height))
        self.scroll_to(y=y, animate=False, immediate=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._arranging or not self._tops:
            return
        at_the_bottom = new_value >= self.max_scroll_y - 0.5
        self._following = at_the_bottom and self._end == len(self._items)
        place = self._locate(round(new_value))
        if new_value < 1 and self._first:
            self._first = max(0, self._first - _PAGE)
            self._arrange(place)
        elif at_the_bottom and not self._following:
            self._end = min(len(self._items), self._end + _PAGE)
            self._arrange(place)

    def _locate(self, y: int) -> tuple[int, int]:
        """The item at this line, and how far into it the line is."""
        at = max(0, bisect_right(self._tops, y) - 1)
        return self._first + at, y - self._tops[at]

    def _arrange(self, place: tuple[int, int] | None = None) -> None:
        width = self.scrollable_content_region.width - 1
        if width <= 0:
            return
        if self._following:
            self._end = len(self._items)
            self._first = max(0, self._end - max(_PAGE, self.size.height))
        elif place is None and self._tops:
            place = self._locate(self.scroll_offset.y)
        palette = palette_of(self)
        shown = self._items[self._first : self._end]
        shown += self._live if self._end == len(self._items) else []
        self._strips, self._tops, before = [], [], None
        for item in shown:
            if before and not before == item.entry.kind == "quiet":
                self._strips.append(Strip([]))
            self._tops.append(len(self._strips))
            self._strips += item.lines(width, palette)
            before = item.entry.kind
        self._arranging = True
        self.virtual_size = Size(width, len(self._strips))
        y = self.max_scroll_y
        if place and not self._following and place[0] - self._first < len(self._tops):
            y = min(y, max(0, self._tops[place[0] - self._first] + place[1]))
        self.scroll_to(y=y, animate=False, immediate=True, force=True)
        self._following = y >= self.max_scroll_y and self._end == len(self._items)
        self._arranging = False
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        width, style = self.size.width, self.rich_style
        if y >= len(self._strips):
            return Strip.blank(width, style)
        strip = self._strips[y]
        if self._found is not None and self._locate(y)[0] == self._found and strip.cell_length:
            style += Style(bgcolor=self.app.theme_variables["panel"][:7])
        if self.text_selection and (span := self.text_selection.get_span(y)):
            text = strip.text
            start, end = (cell_len(text[:at] if at >= 0 else text) for at in span)
            chosen = Segment.apply_style(strip.crop(start, end), post_style=Style(reverse=True))
            strip = Strip([*strip.crop(0, start), *chosen, *strip.crop(end)])
        return strip.apply_style(style).crop_extend(0, width, style).apply_offsets(0, y)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        return selection.extract("\n".join(strip.text.rstrip() for strip in self._strips)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()
