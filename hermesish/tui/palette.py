"""The colours of the dark and the light theme."""

from msgspec import Struct
from textual.theme import Theme
from textual.widget import Widget


class Palette(Struct, frozen=True):
    accent: str
    quiet: str
    warning: str
    code: str
    """Also for success, and for added lines."""
    removed: str
    """Also for failure."""
    memory: str
    added_background: str
    removed_background: str
    syntax: str


DARK = Palette(
    accent="#7aa2f7",
    quiet="#8b93a7",
    warning="#e0af68",
    code="#9ece6a",
    removed="#f7768e",
    memory="#bb9af7",
    added_background="#1b2b20",
    removed_background="#341d25",
    syntax="github-dark",
)
LIGHT = Palette(
    accent="#2154b8",
    quiet="#646b78",
    warning="#a1470b",
    code="#1d6b3a",
    removed="#b3261e",
    memory="#7440b8",
    added_background="#e3f6e7",
    removed_background="#fde9e7",
    syntax="friendly",
)
THEMES = (
    Theme(
        "dark",
        DARK.accent,
        foreground="#dde1ea",
        background="#14161c",
        surface="#1c1f28",
        panel="#2c313f",
    ),
    Theme(
        "light",
        LIGHT.accent,
        foreground="#1f2328",
        background="#ffffff",
        surface="#f2f4f7",
        panel="#dde2ea",
        dark=False,
    ),
)


def palette_of(widget: Widget) -> Palette:
    return DARK if widget.app.current_theme.dark else LIGHT
