"""The model's to-do list, above the composer for as long as it has open items."""

from collections.abc import Sequence

from rich.text import Text
from textual.widgets import Static

from hermesish.context.tool_entry import todo_line, todo_progress
from hermesish.schema.todos import TodoItem
from hermesish.text import printable
from hermesish.tui.palette import palette_of

_MIN_ITEMS, _SCREEN_SHARE = 3, 6


class TodoList(Static):
    def show(self, items: Sequence[TodoItem], *, busy: bool) -> None:
        """During a task, the items around the current one. Between tasks, one line."""
        open_places = [place for place, item in enumerate(items) if item.is_open]
        self.display = bool(open_places)
        if not open_places:
            return
        started = (place for place in open_places if items[place].status == "in_progress")
        current, palette = next(started, open_places[0]), palette_of(self)
        heading = Text.assemble(("To do", "bold"), (f"  {todo_progress(items)}", palette.quiet))
        if not busy:
            self.update(heading.append(f" · next: {printable(items[current].text)}", palette.quiet))
            return
        count = max(_MIN_ITEMS, self.app.size.height // _SCREEN_SHARE)
        first = max(0, min(current - 1, len(items) - count))
        styles = {"in_progress": f"bold {palette.accent}", "pending": ""}
        lines = (
            Text.assemble(
                (f"  {printable(todo_line(item))}", styles.get(item.status, palette.quiet))
            )
            for item in items[first : first + count]
        )
        self.update(Text("\n").join([heading, *lines]))
