"""The lines around the composer: an offered rule, the current activity, and the status bar."""

from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Static

from hermesish.controller import ChatStatus
from hermesish.llm.types import Activity
from hermesish.text import one_line, pluralize, printable
from hermesish.tui.render import Palette, palette_of

_BAR_WIDTH = 20


def _abbreviate(tokens: int) -> str:
    for size, unit in ((10**6, "M"), (1000, "k")):
        if tokens >= size:
            return f"{tokens / size:.{0 if tokens >= 100 * size else 1}f}".removesuffix(".0") + unit
    return str(tokens)


def _bar(fraction: float, colour: str, palette: Palette, marks: tuple[float, ...] = ()) -> Text:
    filled = round(fraction * _BAR_WIDTH)
    marked = {min(_BAR_WIDTH - 1, round(mark * _BAR_WIDTH)) for mark in marks}
    bar = Text()
    for cell in range(_BAR_WIDTH):
        if cell < filled:
            bar.append("╋" if cell in marked else "━", colour)
        else:
            bar.append("┼" if cell in marked else "─", palette.quiet)
    return bar


class OfferLine(Static):
    """It stays above the composer, where a long reply cannot scroll it away."""

    def show(self, text: str) -> None:
        self.update(Text(printable(text)))
        self.display = bool(text)


class StatusBar(Widget):
    status = reactive(ChatStatus())
    background_work = reactive("")

    def render(self) -> Text:
        status, palette = self.status, palette_of(self)
        parts = []
        if usage := status.usage:
            used = usage.tokens / usage.window
            marks = (usage.trigger / usage.window, usage.safeguard / usage.window)
            colour = palette.warning if usage.tokens >= usage.trigger else palette.accent
            bar = _bar(used, colour, palette, marks if status.compresses else ())
            parts.append(Text.assemble(bar, f" {used:.0%} of {_abbreviate(usage.window)}"))
        if status.cost or not status.cost_is_partial:
            digits = 4 if 0 < status.cost < 0.01 else 2
            parts.append(Text(f"${status.cost:.{digits}f}{'+' if status.cost_is_partial else ''}"))
        if status.incognito:
            parts.append(Text("incognito", palette.warning))
        if self.background_work:
            parts.append(Text(f"{self.background_work}…", palette.warning))
        model = Text(printable(status.model), "bold")
        available = self.size.width - sum(part.cell_len + 2 for part in parts)
        if model.cell_len > available:
            model = Text(printable(status.model.rpartition("/")[2]), "bold")
            model.truncate(max(8, available), overflow="ellipsis")
        if not status.model:
            model = Text("No model yet", palette.quiet)
        line = Text("  ", no_wrap=True).join([model, *parts])
        hint = "/help"
        if (gap := self.size.width - line.cell_len - len(hint)) >= 2:
            line.append(" " * gap + hint, palette.quiet)
        return line


class ActivityLine(Widget):
    activity = reactive(Activity(""))
    busy = reactive(False)
    queued = reactive[tuple[str, ...]](())

    def render(self) -> Text:
        activity, palette = self.activity, palette_of(self)
        parts = [Text(f"{printable(activity.text)}…")] if activity.text else []
        if activity.fraction is not None:
            bar = _bar(activity.fraction, palette.accent, palette)
            parts.append(Text.assemble(bar, f" {activity.fraction:.0%}"))
        if self.busy:
            parts.append(Text("Esc stops"))
        if self.queued:
            waiting = pluralize(len(self.queued), "message")
            parts.append(Text(f"{waiting} queued: {printable(one_line(self.queued[0], 60))}"))
        return Text("  ", palette.quiet, no_wrap=True, overflow="ellipsis").join(parts)
