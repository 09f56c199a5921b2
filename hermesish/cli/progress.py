"""Progress on standard error: a bar on a terminal, otherwise a line at each quarter."""

import shutil
import sys
from typing import Self

from hermesish.cli.output import warn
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
            self._write(f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}")
            self._is_drawn = True
        elif fraction is not None and (step := (text, int(fraction * 4))) != self._last_step:
            self._last_step = step
            self._write(f"{text}: {fraction:.0%}\n")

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
            self._write("\r\x1b[K")
            self._is_drawn = False

    @staticmethod
    def _write(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
