"""Approval of tool calls: by a rule, an earlier answer, the setting, or the user."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hermesish import paths
from hermesish.config.load import save_rule
from hermesish.config.schema import Settings
from hermesish.config.secret_store import redact
from hermesish.errors import HermesishError
from hermesish.permissions.modes import Mode
from hermesish.permissions.patterns import PATH_TOOLS, Call, ToolPattern, escape_wildcards
from hermesish.permissions.project_files import is_ordinary_file, real_path
from hermesish.rules.enforcement import REFUSAL, broken_rule, patterns_for, rule_doubt
from hermesish.rules.parsing import RulesFile
from hermesish.text import mask_secrets


class ApprovalRequest(Struct, frozen=True):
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
    given_path: str = ""
    """The path before links were followed, to which deny rules apply too."""
    sandboxed: bool = False
    """The command will run in the sandbox."""

    @property
    def rule(self) -> str:
        return f"{self.tool}({self.rule_pattern or escape_wildcards(self.subject)})"


class ApprovalAnswer(Struct, frozen=True):
    choice: Literal["once", "session", "always", "no"]
    reason: str = ""


Approver = Callable[[ApprovalRequest], Awaitable[ApprovalAnswer | None]]
"""None means that there is nobody to ask."""


class ToolRefused(HermesishError):
    pass


class Approvals:
    def __init__(
        self,
        settings: Settings,
        approver: Approver,
        folder: Path,
        warn: Callable[[str], None],
        read_rules: Callable[[], RulesFile],
        *,
        incognito: bool = False,
        protected_paths: Callable[[], Iterable[Path]] = list,
    ) -> None:
        self.mode: Mode = settings.tools.approval
        self._approver = approver
        self._folder = folder
        self._project = paths.project_root(folder)
        self._warn = warn
        self._read_rules = read_rules
        self._incognito = incognito
        self._protected_paths = protected_paths
        self._deny = [ToolPattern.parse(rule) for rule in settings.tools.deny]
        rules = [*settings.tools.allow, *settings.tools.allowed_in(self._project)]
        self._always = [ToolPattern.parse(rule) for rule in rules]
        self._this_session: list[ToolPattern] = []

    def end_session(self) -> None:
        self._this_session.clear()

    def deny_rule(self, tool: str, subject: str) -> str | None:
        """The first rule that forbids the call."""
        call = Call(tool, subject, self._folder)
        if broken := broken_rule(self._read_rules().rules, call):
            return f"“{broken.text}”"
        return next((rule.text for rule in self._deny if rule.forbids(call)), None)

    def unreadable_globs(self) -> list[str]:
        """The paths that a rule forbids reading."""
        call = Call("read_file", ".", self._folder)
        kept = (
            pattern for rule in self._read_rules().rules for pattern in patterns_for(rule, call)
        )
        patterns = [pattern for pattern in (*self._deny, *kept) if pattern.may_forbid(call.tool)]
        return [found for pattern in patterns for found in pattern.forbidden_globs(self._folder)]

    async def require(self, request: ApprovalRequest) -> None:
        self._refuse_if_forbidden(request)
        call = Call(request.tool, request.subject, self._folder)
        allowing = [rule for rule in (*self._always, *self._this_session) if rule.allows(call)]
        if not any(rule.is_exactly(call) for rule in allowing) and (doubt := self._doubt(call)):
            request = replace(request, warning=f"{request.warning} {doubt}".strip())
        if not request.preapproved and not self._read_rules().is_readable:
            unread = "RULES.md cannot be read, so this may break a rule."
            request = replace(request, warning=f"{request.warning} {unread}".strip())
        needs_no_answer = request.preapproved or request.sandboxed or allowing
        if not request.warning and (needs_no_answer or self._mode_allows(call)):
            return
        answer = await self._approver(request)
        if answer is None:
            why = f" {request.warning}" if request.warning else ""
            raise ToolRefused(f"this needs the user's approval, and there is nobody to ask.{why}")
        if answer.choice == "no":
            reason = f" Their reason: {answer.reason}" if answer.reason else ""
            raise ToolRefused(f"the user said no.{reason}")
        self._refuse_if_forbidden(request)  # A rule may have been kept while the question was open.
        if not request.warning and answer.choice != "once":
            self._remember(request, always=answer.choice == "always")

    def _mode_allows(self, call: Call) -> bool:
        if self.mode in ("edits", "sandbox") and call.tool in ("write_file", "edit_file"):
            return is_ordinary_file(real_path(call.path), self._project, self._protected_paths())
        return self.mode == "auto"

    def _refuse_if_forbidden(self, request: ApprovalRequest) -> None:
        for subject in {request.subject, request.given_path or request.subject}:
            call = Call(request.tool, subject, self._folder)
            if broken := broken_rule(self._read_rules().rules, call):
                raise ToolRefused(f"the user's rule “{broken.text}” {REFUSAL}")
            if rule := next((rule.text for rule in self._deny if rule.forbids(call)), None):
                raise ToolRefused(f"the user's rule {rule} forbids this. Do not try another way.")

    def _doubt(self, call: Call) -> str:
        doubts = filter(None, (rule.doubt(call) for rule in self._deny))
        return next(doubts, "") or rule_doubt(self._read_rules().rules, call)

    def _remember(self, request: ApprovalRequest, *, always: bool) -> None:
        if request.tool in PATH_TOOLS:  # The next chat may start in another folder of the project.
            request = replace(
                request, subject=(self._folder.resolve() / request.subject).as_posix()
            )
        rule = ToolPattern.parse(request.rule)
        self._this_session.append(rule)
        if not always:
            return
        if self._incognito:
            self._warn("An incognito chat stores nothing, so that holds for this session only.")
        elif redact(mask_secrets(rule.text)) != rule.text:
            self._warn("That call holds a secret, so it is allowed for this session only.")
        else:
            try:
                save_rule(rule.text, self._project)
                self._always.append(rule)
            except HermesishError as error:
                self._warn(f"That holds for this session only. {error}")
