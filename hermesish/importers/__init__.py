"""Importing other programs' conversations, with one module for each source."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hermesish.importers.writer import ImportWriter


class Importer(NamedTuple):
    run: Callable[["ImportWriter", Path], None]
    default_folder: str = ""
    folder_variable: str = ""
    """The environment variable that overrides the default folder."""


def _lazy(module: str) -> Callable[["ImportWriter", Path], None]:
    return lambda writer, path: import_module(f"{__name__}.{module}").run(writer, path)


IMPORTERS = {
    "chat": Importer(_lazy("chat_file")),
    "hermes": Importer(_lazy("hermes"), "~/.hermes", "HERMES_HOME"),
    "openclaw": Importer(_lazy("openclaw"), "~/.openclaw", "OPENCLAW_STATE_DIR"),
    "claude-code": Importer(_lazy("claude_code"), "~/.claude", "CLAUDE_CONFIG_DIR"),
    "chatgpt": Importer(_lazy("chatgpt")),
    "claude": Importer(_lazy("claude")),
    "codex": Importer(_lazy("codex"), "~/.codex", "CODEX_HOME"),
}
