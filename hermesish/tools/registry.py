"""Every tool by name, in a fixed order that keeps the prompt's prefix stable."""

from hermesish.tools.builtin import (
    files,
    glob,
    grep,
    notes,
    remind,
    search,
    shell,
    skills,
    todo,
    web,
    web_search,
)

BUILTIN_TOOLS = (
    search.TOOL,
    notes.TOOL,
    skills.TOOL,
    shell.shell_tool(),
    *files.TOOLS,
    grep.TOOL,
    glob.TOOL,
    web.TOOL,
    web_search.TOOL,
    todo.TOOL,
    remind.TOOL,
)
TOOLS = {tool.name: tool for tool in BUILTIN_TOOLS}
"""Plugins add theirs here."""
