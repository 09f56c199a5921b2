"""The tool calls that changed or ran something, as opposed to those that only looked."""

import json
import re
from contextlib import suppress
from itertools import takewhile
from operator import eq
from typing import Any

from msgspec import Struct

from hermesish.nlp.error_lines import ErrorLine, find_errors, reports_failure
from hermesish.permissions.shell_syntax import parse_command_line, program_name
from hermesish.schema.events import Message, ToolCall
from hermesish.text import lazy_pattern, mask_secrets, one_line

_IGNORED_TOOLS = frozenset(
    "read_file grep glob fetch_url web_search search_sessions memory skill todo remind".split()  # noqa: SIM905
)
_READ_ONLY = lazy_pattern(
    r"(?:cd|pushd|popd|pwd|ls|dir|tree|cat|type|head|tail|less|wc|[ef]?grep|rg|fd|sort|uniq|cut|tr"
    r"|awk|jq|diff|cmp|echo|printf|which|file|stat|du|df|date|sleep|true|test|\[|nl|od|xxd|ps|xargs"
    r"|jobs?|printenv|whoami|uname|basename|dirname|realpath|find(?!.* -delete)|sed(?!.* -i)"
    r"|git (?:status|diff|log|show|blame|grep|ls-files|rev-parse)"
    r"|\S+ (?:--version|--help)$)(?: |$)",
    re.S,
)
_SHELL_FAILURE = lazy_pattern(r"Error: (?:exit status|stopped) [^\n]*\n?")
_REFUSAL = lazy_pattern(r"Error: (?:the user|this needs the user|this same call|there is no tool)")
_NOT_WRITTEN = ("Error: ", "It is like that already")
_CHECK = lazy_pattern(
    r"(?:\S+ (?:run |-m )?)?(?:py)?(?:tests?|(?:type)?check|lint|mypy|eslint|jest|vitest|clippy)\b"
    r"|.* --noEmit"
)
_COMMAND_CHARACTERS, _EDIT_CHARACTERS = 120, 60

Words = tuple[str, ...]


class Edit(Struct, frozen=True):
    path: str
    change: str = ""

    def __str__(self) -> str:
        return f"edited {self.path} ({self.change})" if self.change else f"wrote {self.path}"


class Run(Struct, frozen=True):
    """A shell command, or a call to the tool of an MCP server or a plugin."""

    command: str
    programs: tuple[Words, ...]
    """The words of each program in it that does more than look. The last is its purpose."""
    result: Message
    output: str
    failed: bool
    errors: list[ErrorLine]

    def __str__(self) -> str:
        return f"ran `{self.command}`"

    @property
    def is_check(self) -> bool:
        """Tests and linters find errors, and fix none."""
        return "--fix" not in self.command and all(
            _CHECK.match(" ".join(words)) for words in self.programs
        )

    @property
    def is_build(self) -> bool:
        return all("build" in words or words == ("make",) for words in self.programs)

    @property
    def without_filters(self) -> str:
        return re.split(r" 2>&1| \|(?!\|)", self.command)[0]

    def repeats(self, earlier: "Run") -> bool:
        """Whether it tries the same thing, perhaps with other options or through a wrapper."""
        wanted = _target(earlier.programs[-1])
        return any(
            target == wanted or _runs_same_tests(target, wanted, earlier.output)
            for target in map(_target, self.programs)
        )

    def signature(self, error: ErrorLine) -> str:
        """A message that could have any cause is the same error only from the same command."""
        command = " ".join(map(program_name, _target(self.programs[-1])))
        return f"{command}: {error.signature}" if error.is_generic else error.signature


def is_refusal(result: str) -> bool:
    """Whether a tool's result says that the call was never run."""
    return _REFUSAL.match(result) is not None


def step_of(call: ToolCall, result: Message) -> Edit | Run | None:
    """None for a call that only looked, or that was refused."""
    if call.name in _IGNORED_TOOLS or is_refusal(result.text):
        return None
    arguments = call_arguments(call)
    if call.name == "shell":
        return command_step(str(arguments.get("command", "")), result, result.text)
    if call.name in ("edit_file", "write_file"):
        return None if result.text.startswith(_NOT_WRITTEN) else _edit(arguments)
    failed, output = result.text.startswith("Error: "), result.text.removeprefix("Error: ")
    shown = _short(f"{call.name} {json.dumps(arguments, ensure_ascii=False)}", _COMMAND_CHARACTERS)
    errors = find_errors(output, failed=True) if failed else []
    return Run(shown, ((call.name,),), result, output, failed, errors)


def command_step(command: str, result: Message, output: str) -> Edit | Run | None:
    failure = _SHELL_FAILURE.match(output)
    line = parse_command_line(command)
    programs = [(program_name(words[0]), *words[1:]) for words in line.commands if words]
    acting = tuple(words for words in programs if not _READ_ONLY.match(" ".join(words)))
    if not acting:
        written = [path for path in line.outputs if not re.fullmatch(r"\d|/dev/\w+|NUL", path)]
        is_written = written and not output.startswith("Error: ")
        shown = _short(command, _EDIT_CHARACTERS)
        return Edit(_short(written[0], 200), f"by `{shown}`") if is_written else None
    # A pipe into `tail` hides the exit status, so the output is read whatever that is.
    output = output[failure.end() :] if failure else output
    errors = find_errors(output, failed=bool(failure))
    failed = bool(failure or errors) or reports_failure(output)
    return Run(_short(command, _COMMAND_CHARACTERS), acting, result, output, failed, errors)


def call_arguments(call: ToolCall) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments, strict=False), dict):
            return arguments
    return {}


def _edit(arguments: dict[str, Any]) -> Edit | None:
    if not (path := _short(str(arguments.get("path", "")), 200)):
        return None
    if "old" not in arguments:
        return Edit(path)
    old, new = (mask_secrets(str(arguments.get(key, ""))).splitlines() for key in ("old", "new"))
    before, after = (
        " ".join(line for line in lines if line not in others).split()
        for lines, others in ((old, set(new)), (new, set(old)))
    )
    # Start near the first difference, which a long line would otherwise hide.
    start = max(0, len(list(takewhile(bool, map(eq, before, after)))) - 2)
    removed, added = (
        one_line("…" * bool(start) + " ".join(words[start:]), _EDIT_CHARACTERS)
        for words in (before, after)
    )
    if removed and added:
        return Edit(path, f"`{removed}` → `{added}`")
    return Edit(path, f"removed `{removed}`" if removed else f"added `{added}`")


def _short(text: str, length: int) -> str:
    """Masked first: a key that has been cut short is no longer recognised."""
    return one_line(mask_secrets(text[:4000]), length)


def _target(words: Words) -> Words:
    """The program without its version, and its operands."""
    operands = (word for word in words[1:] if not word.startswith("-") and not word.isdigit())
    return (words[0].rstrip("0123456789."), *(word.removeprefix("./") for word in operands))


def _runs_same_tests(target: Words, wanted: Words, failure: str) -> bool:
    """All the tests, or only the files that had failed."""
    runner, wanted_runner = (
        [word for word in words if not re.search("[./]", word)] for words in (target, wanted)
    )
    files = (word for word in target if word not in runner)
    is_same_runner = runner == wanted_runner and any("test" in word for word in runner)
    return is_same_runner and all(file in failure for file in files)
