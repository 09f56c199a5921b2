"""What the model can call."""

from typing import Any

from hermesish.tools.search import search_tool
from hermesish.tools.tool import Tool
from hermesish.workspace import Workspace


def standard_tools(workspace: Workspace) -> list[Tool[Any]]:
    """In a fixed order, which keeps the prompt's prefix stable."""
    return [search_tool(workspace)]
