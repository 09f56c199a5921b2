"""What the model can call."""

from hermesish.tools.tool import Tool


def standard_tools() -> list[Tool]:
    """In a fixed order, which keeps the prompt's prefix stable."""
    from hermesish.tools import files, notes, search, shell, skills, web

    return [search.TOOL, notes.TOOL, skills.TOOL, shell.TOOL, *files.TOOLS, web.TOOL]
