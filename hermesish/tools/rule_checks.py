"""Finds the patterns in the settings and in RULES.md that can never match, to report them."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import chain

from msgspec import Struct

from hermesish.config import Settings
from hermesish.errors import did_you_mean
from hermesish.permissions.patterns import ToolPattern
from hermesish.rules.parsing import Rule, RulesFile
from hermesish.store.markdown import RULES_FILE
from hermesish.text import lazy_pattern
from hermesish.tools.mcp.client import base_name
from hermesish.tools.registry import TOOLS

_PERMITS = lazy_pattern(
    r"\b(?:allow(?:ed)?|you (?:can|may)|feel free|(?:is|are) (?:fine|ok(?:ay)?))\b"
    r"|許可|[てで]も?(?:いい|よい|良い)",
    re.I,
)
_FORBIDS = lazy_pattern(r"\b(?:not?|never|only|but|except)\b|n['’]t|ない|なし|禁止|だけ|のみ", re.I)


class RuleProblem(Struct, frozen=True):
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


def enforced_patterns(rule: Rule, settings: Settings) -> list[str]:
    """Those of its patterns that name a tool."""
    prefixes = [base_name(server, "") for server in settings.mcp]
    return [
        pattern.text
        for pattern in map(ToolPattern.parse, rule.patterns)
        if any(map(pattern.may_forbid, TOOLS)) or _may_name_a_server(pattern, prefixes)
        if pattern.subject is None or pattern.subject.strip()
    ]


def rules_file_problems(file: RulesFile, settings: Settings) -> list[str]:
    """Each with its file and line."""
    found = [(rule.line, text) for rule in file.rules for text in pattern_problems(rule, settings)]
    return [f"{RULES_FILE}, line {line}: {text}" for line, text in sorted(file.problems + found)]


def pattern_problems(rule: Rule, settings: Settings) -> Iterator[str]:
    enforced = enforced_patterns(rule, settings)
    for pattern in (ToolPattern.parse(text) for text in rule.patterns if text not in enforced):
        start = f"`{pattern.text}` is not enforced"
        if pattern.tool in TOOLS:
            yield f"{start}. Put a pattern in the brackets, or leave them out."
        elif rule.ends_in(pattern.text) or get_close_matches(pattern.tool, TOOLS, cutoff=0.8):
            yield f"{start}: {_no_such_tool(pattern)}"
    prose = re.sub(r"([`｀]{1,2})[^`｀]+\1", " ", rule.text)
    if unquoted := re.search(rf"(?<!\w)(?:{'|'.join(TOOLS)})[(（][^)）]*[)）]?", prose, re.A):
        yield f"{unquoted[0]} is not enforced. Put it between two backticks."
    if enforced and _PERMITS.search(prose) and not _FORBIDS.search(prose):
        yield f"a rule can only forbid, so `{enforced[0]}` is refused. tools.allow allows a call."


def _may_name_a_server(rule: ToolPattern, prefixes: list[str]) -> bool:
    fixed, star, _ = rule.tool.lower().replace("__", "_").partition("*")
    return any(
        f"{fixed}_".startswith(prefix) or (star and prefix.startswith(fixed))
        for prefix in (prefix.lower().replace("__", "_") for prefix in prefixes)
    )


def _no_such_tool(rule: ToolPattern) -> str:
    return f"there is no tool {rule.tool}.{did_you_mean(rule.tool, TOOLS)}"
