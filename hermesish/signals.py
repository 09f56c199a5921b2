"""Ending a chat in good order when the process is told to stop, or its terminal closes."""

import asyncio
import signal
import sys
from collections.abc import Callable


def on_termination(stop: Callable[[int], object]) -> None:
    """Call `stop` in the event loop, with the signal's number."""
    if sys.platform == "win32":
        return
    loop = asyncio.get_running_loop()
    # Under nohup, the user wants the work to go on.
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]

    def handle(number: int) -> None:
        # A closing terminal and its shell each send one, and a second would cut the clean-up short.
        loop.add_signal_handler(signal.SIGHUP, lambda: None)
        stop(number)

    for number in numbers:
        loop.add_signal_handler(number, handle, number)
