"""Progress on standard error: a bar on a terminal, and a line now and then elsewhere."""

import shutil
import sys

from hermesish.cli.output import warn
from hermesish.llm.types import Activity, Delta, Notice

_BAR = 24


class ProgressLine:
    def __init__(self) -> None:
        self._drawn = False
        self._last: tuple[str, int] | None = None

    def show(self, text: str, fraction: float | None = None) -> None:
        if sys.stderr.isatty():
            if fraction is not None:
                done = round(fraction * _BAR)
                text = f"{text} {'█' * done}{'░' * (_BAR - done)} {fraction:.0%}"
            self._write(f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}")
            self._drawn = True
        elif fraction is not None and (step := (text, int(fraction * 4))) != self._last:
            self._last = step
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
        if self._drawn:
            self._write("\r\x1b[K")
            self._drawn = False

    @staticmethod
    def _write(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
