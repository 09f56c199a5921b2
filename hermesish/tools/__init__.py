"""What the model can call."""

from hermesish.tools.definition import Tool


def standard_tools() -> list[Tool]:
    """In a fixed order, which keeps the prompt's prefix stable."""
    from hermesish.tools import guard
    from hermesish.tools.builtin import files, notes, search, shell, skills, web

    file_tools = map(guard.redacting, files.TOOLS)
    search_tool = skills.hiding_user_only_skills(search.TOOL)
    return [search_tool, notes.TOOL, skills.TOOL, shell.shell_tool(), *file_tools, web.TOOL]
