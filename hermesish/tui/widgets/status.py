"""The lines around the composer: an offer, queued messages, the activity and the status bar."""

import time
from collections.abc import Sequence
from pathlib import PurePath

from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Static

from hermesish.controller import ChatStatus
from hermesish.llm.types import Activity
from hermesish.permissions.modes import Mode
from hermesish.text import one_line, printable
from hermesish.tui.palette import Palette, palette_of

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.125
_MAX_QUEUED_LINES = 3


def abbreviate(tokens: int) -> str:
    for size, unit in ((10**6, "M"), (1000, "k")):
        if tokens >= size:
            return f"{tokens / size:.{0 if tokens >= 100 * size else 1}f}".removesuffix(".0") + unit
    return str(tokens)


def format_elapsed(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def mode_colour(mode: Mode, palette: Palette) -> str:
    colours = {"edits": palette.warning, "sandbox": palette.code, "auto": palette.removed}
    return colours.get(mode, palette.accent)


def _bar(
    fraction: float, width: int, colour: str, palette: Palette, marks: tuple[float, ...] = ()
) -> Text:
    filled = round(fraction * width)
    marked = {min(width - 1, round(mark * width)) for mark in marks}
    bar = Text()
    for cell in range(width):
        if cell < filled:
            bar.append("╋" if cell in marked else "━", colour)
        else:
            bar.append("┼" if cell in marked else "─", palette.quiet)
    return bar


def _clipped(text: str, width: int, style: str = "") -> Text:
    clipped = Text(printable(one_line(text, 200)), style)
    clipped.truncate(width, overflow="ellipsis")
    return clipped


def _spread(left: Text, right: Text, width: int) -> Text:
    gap = " " * max(2, width - left.cell_len - right.cell_len)
    return Text.assemble(left, gap, right, no_wrap=True)


class OfferLine(Static):
    """It stays above the composer, where a long reply cannot scroll it away."""

    def show(self, text: str) -> None:
        self.update(Text(printable(text)))
        self.display = bool(text)


class QueuedMessages(Static):
    """What was typed during a task. Each moves into the transcript when it is sent."""

    def show(self, texts: Sequence[str]) -> None:
        if texts or self.display:
            label = ("▌ Queued: ", palette_of(self).quiet)
            lines = [Text.assemble(label, printable(one_line(text, 200))) for text in texts]
            if len(lines) > _MAX_QUEUED_LINES:
                more = f"{len(lines) - _MAX_QUEUED_LINES + 1} more"
                lines[_MAX_QUEUED_LINES - 1 :] = [Text.assemble(label, more)]
            self.update(Text("\n").join(lines))
            self.display = bool(texts)


class StatusBar(Widget):
    """The mode and the place on the left; the model, its window and the cost on the right."""

    status = reactive(ChatStatus())
    folder = reactive("")
    branch = reactive("")

    def render(self) -> Text:
        """The fullest form that fits."""
        folder, model = self.folder, self.status.model
        name, short_model = PurePath(folder).name or folder, model.rpartition("/")[2]
        forms = (
            (folder, model, 60, 20),
            (folder, model, 40, 10),
            (name, model, 30, 10),
            (name, short_model, 24, 10),
            *((name, short_model, longest, 0) for longest in (24, 18, 14, 10, 6)),
        )
        for folder, model, longest, gauge_width in forms:
            left, right = self._place(folder, longest), self._usage(model, longest, gauge_width)
            if left.cell_len + 2 + right.cell_len <= self.size.width:
                break
        return _spread(left, right, self.size.width)

    def _place(self, folder: str, longest: int) -> Text:
        status, palette = self.status, palette_of(self)
        parts = [
            Text.assemble((f" {status.mode} ", f"bold reverse {mode_colour(status.mode, palette)}"))
        ]
        if status.incognito:
            parts.append(Text("incognito", palette.warning))
        parts.append(_clipped(folder, longest))
        if self.branch:
            branch = Text.assemble("(", _clipped(self.branch, longest), ")", style=palette.quiet)
            parts.append(branch)
        return Text(" ").join(parts)

    def _usage(self, model: str, longest: int, gauge_width: int) -> Text:
        status, palette = self.status, palette_of(self)
        parts = [_clipped(model, longest, "bold") if model else Text("No model yet", palette.quiet)]
        if usage := status.usage:
            used = usage.tokens / usage.window
            marks = (usage.trigger / usage.window, usage.safeguard / usage.window)
            colour = palette.warning if usage.tokens >= usage.trigger else palette.accent
            bar = _bar(used, gauge_width, colour, palette, marks if status.compresses else ())
            share = f"{used:.0%} of {abbreviate(usage.window)}"
            parts.append(Text.assemble(bar, " " * bool(gauge_width), share))
        if status.cost or not status.cost_is_partial:
            digits = 4 if 0 < status.cost < 0.01 else 2
            parts.append(Text(f"${status.cost:.{digits}f}{'+' if status.cost_is_partial else ''}"))
        return Text("  ").join(parts)


class ActivityLine(Widget):
    """During a task, a spinner and the time so far. Otherwise, keys that are of use now."""

    activity = reactive(Activity(""))
    busy = reactive(False)
    hint = reactive("")
    background_work = reactive("")
    _started = 0.0

    def on_mount(self) -> None:
        self._timer = self.set_interval(_FRAME_SECONDS, self._next_frame, pause=not self.busy)

    def watch_busy(self, busy: bool) -> None:
        self._started = time.monotonic()
        if self.is_mounted:
            (self._timer.resume if busy else self._timer.pause)()

    def _next_frame(self) -> None:
        if self.screen.is_active:  # Behind a dialog, each frame would redraw the whole screen.
            self.refresh()

    def render(self) -> Text:
        activity, palette = self.activity, palette_of(self)
        right = Text(f"{self.background_work}…" if self.background_work else "", palette.warning)
        parts = []
        if activity.fraction is not None:
            bar = _bar(activity.fraction, 20, palette.accent, palette)
            parts.append(Text.assemble(bar, f" {activity.fraction:.0%}"))
        if self.busy:
            elapsed = time.monotonic() - self._started
            frame = _SPINNER[int(elapsed / _FRAME_SECONDS) % len(_SPINNER)]
            parts.append(Text(f"{format_elapsed(elapsed)} · Esc stops", palette.quiet))
            room = self.size.width - sum(part.cell_len + 2 for part in (*parts, right)) - 2
            doing = _clipped(f"{activity.text or 'Working'}…", max(10, room))
            parts.insert(0, Text.assemble((f"{frame} ", palette.accent), doing))
        elif activity.text:
            parts.insert(0, Text(f"{printable(activity.text)}…", palette.quiet))
        else:
            parts.append(_clipped(self.hint, self.size.width - right.cell_len - 2, palette.quiet))
        return _spread(Text("  ").join(parts), right, self.size.width)
