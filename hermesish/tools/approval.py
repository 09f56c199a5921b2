"""Who says yes to a tool: a rule, an earlier answer, the setting, or the user."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from hermesish.config import Settings, save_rule
from hermesish.errors import HermesishError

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
    """The pattern that a lasting answer covers, if more than the subject itself."""

    @property
    def rule(self) -> str:
        return f"{self.tool}({self.rule_pattern or escaped(self.subject)})"


@dataclass(frozen=True)
class ApprovalAnswer:
    choice: Literal["once", "session", "always", "no"]
    reason: str = ""


Approver = Callable[[ApprovalRequest], Awaitable[ApprovalAnswer | None]]
"""None means that there is nobody to ask."""


class ToolRefused(HermesishError):
    pass


def escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("*", "\\*")


def _covers(rule: str, tool: str, subject: str, *, wildcards: bool = True) -> bool:
    name, bracket, pattern = rule.strip().removesuffix(")").partition("(")

    def fits(pattern: str, text: str, star: str) -> bool:
        pieces = re.findall(r"\\[\\*]|.", pattern, re.S)
        regex = "".join(star if it == "*" else re.escape(it[-1]) for it in pieces)
        return re.fullmatch(regex, text, re.S) is not None

    star = ".*" if wildcards else r"\*"
    return fits(name.strip(), tool, ".*") and (not bracket or fits(pattern, subject, star))


def _is_allowed(rules: Iterable[str], permission: ApprovalRequest) -> bool:
    # A wildcard must not stretch over a second command or a redirect.
    is_compound = permission.tool == "shell" and _SHELL_SYNTAX.search(permission.subject)
    return any(
        _covers(rule, permission.tool, permission.subject, wildcards=not is_compound)
        for rule in rules
    )


def _denying(rules: Iterable[str], permission: ApprovalRequest) -> str | None:
    parts = _SHELL_SYNTAX.split(permission.subject) if permission.tool == "shell" else []
    subjects = [permission.subject, *(" ".join(part.split()) for part in parts)]
    return next((r for r in rules for it in subjects if _covers(r, permission.tool, it)), None)


class Approvals:
    def __init__(self, settings: Settings, approver: Approver) -> None:
        self._tools = settings.tools
        self._approver = approver
        self._always = list(settings.tools.allow)
        self._this_session: list[str] = []

    def end_session(self) -> None:
        self._this_session.clear()

    async def require(self, permission: ApprovalRequest) -> None:
        if rule := _denying(self._tools.deny, permission):
            raise ToolRefused(f"the user's rule {rule} forbids this. Do not try another way.")
        if not permission.warning and (
            permission.preapproved
            or self._tools.approval == "auto"
            or _is_allowed([*self._always, *self._this_session], permission)
        ):
            return
        answer = await self._approver(permission)
        if answer is None:
            why = f" {permission.warning}" if permission.warning else ""
            raise ToolRefused(f"this needs the user's approval, and there is nobody to ask.{why}")
        if answer.choice == "no":
            reason = f" Their reason: {answer.reason}" if answer.reason else ""
            raise ToolRefused(f"the user said no.{reason}")
        if not permission.warning and answer.choice == "session":
            self._this_session.append(permission.rule)
        elif not permission.warning and answer.choice == "always":
            self._always.append(permission.rule)
            save_rule(permission.rule)
