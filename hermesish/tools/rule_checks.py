"""Finds the rules in the settings that can never match, so that none fails in silence."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import chain

from hermesish.config import Settings
from hermesish.errors import did_you_mean
from hermesish.permissions.patterns import ToolPattern
from hermesish.tools.mcp.client import base_name
from hermesish.tools.registry import TOOLS


@dataclass(frozen=True)
class RuleProblem:
    text: str
    is_fatal: bool = False
    """The rule was meant to forbid a tool that the model has, so no chat may start."""


def rule_problems(settings: Settings) -> Iterator[RuleProblem]:
    """Call it once the plugins are loaded."""
    tools = settings.tools
    # The tools of a server are not known until it connects.
    prefixes = [base_name(server, "") for server in settings.mcp]
    for rule in map(ToolPattern.parse, tools.deny):
        start = f"The rule {rule.text} in tools.deny does nothing"
        if not any(map(rule.may_forbid, TOOLS)) and not _may_name_a_server(rule, prefixes):
            is_misspelt = bool(get_close_matches(rule.tool.lower(), TOOLS, cutoff=0.8))
            yield RuleProblem(f"{start}: {_no_such_tool(rule)}", is_misspelt)
        elif rule.subject is not None and not rule.subject.strip():
            yield RuleProblem(f"{start}. Put a pattern in the brackets, or leave them out.")
    for rule in map(ToolPattern.parse, chain(tools.allow, *tools.allow_in.values())):
        is_known = any(fnmatchcase(tool, rule.tool) for tool in TOOLS)
        if not is_known and not _may_name_a_server(rule, prefixes):
            yield RuleProblem(f"The allow rule {rule.text} does nothing: {_no_such_tool(rule)}")


def _may_name_a_server(rule: ToolPattern, prefixes: list[str]) -> bool:
    fixed, star, _ = rule.tool.lower().replace("__", "_").partition("*")
    return any(
        f"{fixed}_".startswith(prefix) or (star and prefix.startswith(fixed))
        for prefix in (prefix.lower().replace("__", "_") for prefix in prefixes)
    )


def _no_such_tool(rule: ToolPattern) -> str:
    return f"there is no tool {rule.tool}.{did_you_mean(rule.tool, TOOLS)}"
