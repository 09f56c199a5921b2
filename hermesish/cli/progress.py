"""Progress on standard error: a bar on a terminal, otherwise a line at each quarter."""

import shutil
import sys
from typing import Self

from hermesish.cli.output import warn, write_stderr
from hermesish.llm.types import Activity, Delta, Notice

_BAR_WIDTH = 24


class ProgressLine:
    def __init__(self) -> None:
        self._is_drawn = False
        self._last_step: tuple[str, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, text: str, fraction: float | None = None) -> None:
        if sys.stderr.isatty():
            if fraction is not None:
                done = round(fraction * _BAR_WIDTH)
                text = f"{text} {'█' * done}{'░' * (_BAR_WIDTH - done)} {fraction:.0%}"
            width = shutil.get_terminal_size().columns - 1
            write_stderr(f"\r\x1b[K{text[:width]}")
            self._is_drawn = True
        elif fraction is not None and (step := (text, int(fraction * 4))) != self._last_step:
            self._last_step = step
            write_stderr(f"{text}: {fraction:.0%}\n")

    def report(self, update: Delta | Notice | Activity) -> None:
        if isinstance(update, Activity) and not update.text:
            self.clear()
        elif isinstance(update, Activity):
            self.show(update.text, update.fraction)
        elif isinstance(update, Notice):
            self.clear()
            warn(update.text)

    def clear(self) -> None:
        if self._is_drawn:
            write_stderr("\r\x1b[K")
            self._is_drawn = False
