"""The approval modes, from the one that asks most to the one that asks least."""

from typing import Literal

Mode = Literal["ask", "edits", "sandbox", "auto"]

MODES: dict[Mode, str] = {
    "ask": "Edits and commands need your approval.",
    "edits": "Edits inside the project run unasked. Commands need your approval.",
    "sandbox": "Edits inside the project run unasked, and so do commands inside the sandbox.",
    "auto": "Everything runs unasked, with no sandbox.",
}


def next_mode(mode: Mode) -> Mode:
    order = list(MODES)
    return order[(order.index(mode) + 1) % len(order)]
