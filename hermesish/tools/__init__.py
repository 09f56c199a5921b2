"""What the model can call."""

from hermesish.tools.tool import Tool


def standard_tools() -> list[Tool]:
    """In a fixed order, which keeps the prompt's prefix stable."""
    from hermesish.tools import files, notes, search, shell, web

    return [search.TOOL, *notes.TOOLS, shell.TOOL, *files.TOOLS, web.TOOL]
