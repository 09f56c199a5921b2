"""Approval of tool calls: by a rule, an earlier answer, the setting, or the user."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from hermesish.config.load import save_rule
from hermesish.config.schema import Settings
from hermesish.errors import HermesishError
from hermesish.paths import composed

_SHELL_SYNTAX = re.compile(r"[;&|<>`()\n\r]|\$\{")


@dataclass(frozen=True)
class ApprovalRequest:
    tool: str
    subject: str
    """The exact command, path or address."""
    detail: str = ""
    """A diff, or the arguments."""
    preapproved: bool = False
    """Only a deny rule stops it."""
    warning: str = ""
    """Why a person must answer this once, whatever the rules and the setting say."""
    rule_pattern: str = ""
    """The pattern that a session or always answer covers, if more than the subject itself."""

    @property
    def rule(self) -> str:
        return f"{self.tool}({self.rule_pattern or escape_wildcards(self.subject)})"


@dataclass(frozen=True)
class ApprovalAnswer:
    choice: Literal["once", "session", "always", "no"]
    reason: str = ""


Approver = Callable[[ApprovalRequest], Awaitable[ApprovalAnswer | None]]
"""None means that there is nobody to ask."""


class ToolRefused(HermesishError):
    pass


def escape_wildcards(text: str) -> str:
    return text.replace("\\", "\\\\").replace("*", "\\*")


def _rule_matches(rule: str, tool: str, subject: str, wildcards: bool = True) -> bool:
    name, bracket, pattern = rule.strip().removesuffix(")").partition("(")

    def matches(pattern: str, text: str, star: str) -> bool:
        pieces = re.findall(r"\\[\\*]|.", pattern, re.S)
        regex = "".join(star if piece == "*" else re.escape(piece[-1]) for piece in pieces)
        return re.fullmatch(regex, text, re.S) is not None

    star = ".*" if wildcards else r"\*"
    return matches(name.strip(), tool, ".*") and (not bracket or matches(pattern, subject, star))


def _is_allowed(rules: Iterable[str], request: ApprovalRequest) -> bool:
    # A wildcard must not match a second command or a redirect.
    is_compound = request.tool == "shell" and _SHELL_SYNTAX.search(request.subject)
    return any(_rule_matches(r, request.tool, request.subject, not is_compound) for r in rules)


def _deny_rule(rules: Iterable[str], request: ApprovalRequest) -> str | None:
    parts = _SHELL_SYNTAX.split(request.subject) if request.tool == "shell" else []
    subjects = [request.subject, *(" ".join(part.split()) for part in parts)]
    matching = (
        r
        for r in rules
        for text in subjects
        if _rule_matches(composed(r), request.tool, composed(text))
    )
    return next(matching, None)


class Approvals:
    def __init__(self, settings: Settings, approver: Approver) -> None:
        self._tools = settings.tools
        self._approver = approver
        self._always = list(settings.tools.allow)
        self._this_session: list[str] = []

    def end_session(self) -> None:
        self._this_session.clear()

    async def require(self, request: ApprovalRequest) -> None:
        if rule := _deny_rule(self._tools.deny, request):
            raise ToolRefused(f"the user's rule {rule} forbids this. Do not try another way.")
        if not request.warning and (
            request.preapproved
            or self._tools.approval == "auto"
            or _is_allowed([*self._always, *self._this_session], request)
        ):
            return
        answer = await self._approver(request)
        if answer is None:
            why = f" {request.warning}" if request.warning else ""
            raise ToolRefused(f"this needs the user's approval, and there is nobody to ask.{why}")
        if answer.choice == "no":
            reason = f" Their reason: {answer.reason}" if answer.reason else ""
            raise ToolRefused(f"the user said no.{reason}")
        if not request.warning and answer.choice == "session":
            self._this_session.append(request.rule)
        elif not request.warning and answer.choice == "always":
            self._always.append(request.rule)
            save_rule(request.rule)
