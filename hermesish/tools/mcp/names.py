"""The names under which the model, and the user's rules, know the tools of MCP servers."""

import hashlib
import re
from collections import defaultdict

# What model providers accept as a function's name.
_MAX_NAME_LENGTH = 64
_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_-]")


def base_name(server: str, tool: str) -> str:
    return _NOT_ALLOWED.sub("_", f"mcp_{server}_{tool}")[:_MAX_NAME_LENGTH]


class ToolNames:
    """Tools that would share a name each get a suffix, which depends on that tool alone."""

    def __init__(self) -> None:
        # A tool that goes away stays here, so that its name never passes to another.
        self._by_base_name: dict[str, set[tuple[str, str]]] = defaultdict(set)

    def add(self, server: str, tool: str) -> None:
        self._by_base_name[base_name(server, tool)].add((server, tool))

    def get(self, server: str, tool: str) -> str:
        name = base_name(server, tool)
        if len(self._by_base_name[name]) <= 1:
            return name
        suffix = "_" + hashlib.sha256(f"{server}\0{tool}".encode()).hexdigest()[:8]
        return name[: _MAX_NAME_LENGTH - len(suffix)] + suffix
