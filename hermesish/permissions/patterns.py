"""Whether a tool pattern, such as `shell(git status*)`, covers a call.

A pattern that forbids is read broadly and one that allows is read narrowly, so that a doubt never
lets a call through.
"""

import glob
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path, PurePath
from typing import Self
from urllib.parse import unquote

from msgspec import Struct

from hermesish.paths import project_root
from hermesish.permissions.shell_syntax import parse_command_line, program_name
from hermesish.text import lazy_pattern

PATH_TOOLS = ("read_file", "write_file", "edit_file")
PATH_SUBJECT_TOOLS = (*PATH_TOOLS, "grep", "glob")
"""Their patterns name paths. For a search, that is where it looks."""

# Other agents' names for the same tools, as people copy them from their settings.
_ALIASES = {
    "bash": ("shell",),
    "edit": ("edit_file", "write_file"),
    "fetch": ("fetch_url",),
    "read": ("read_file",),
    "webfetch": ("fetch_url",),
    "write": ("write_file",),
}
_SHELL_SYNTAX = lazy_pattern(r"[;&|<>`()\n\r]|\$\{")
_BEFORE_HOST = lazy_pattern(r"^(?:[^/]*://|domain:)?(?:[^/?#]*@)?")
_MAX_LEADING_OPTIONS = 12


class Call(Struct, frozen=True):
    tool: str
    subject: str
    """The command, path or address, or else the arguments."""
    folder: Path
    """Where relative paths start, in the call and in a pattern."""

    @property
    def path(self) -> Path:
        return _joined(self.subject, self.folder)


class ToolPattern(Struct, frozen=True):
    text: str
    tool: str
    subject: str | None
    """None covers every call of the tool."""
    base: Path | None = None
    """Where a relative path that it forbids starts, if not in the call's folder."""

    @classmethod
    def parse(cls, text: str) -> Self:
        tool, bracket, subject = text.strip().removesuffix(")").partition("(")
        return cls(text, tool.strip(), subject if bracket else None)

    def allows(self, call: Call) -> bool:
        if not _matches(_as_glob(self.tool), call.tool):
            return False
        if self.subject is None or self.is_exactly(call):
            return True
        pattern = _as_glob(self.subject)
        if call.tool in PATH_SUBJECT_TOOLS:
            real = _real_path(call.subject, call.folder)
            return _matches(_path_glob(self.subject, call.folder), real) or (
                pattern.startswith("*") and _matches(pattern, _relative(real, call.folder))
            )
        if call.tool == "shell" and _SHELL_SYNTAX.search(call.subject):
            return False  # A wildcard must not match a second command or a redirect.
        if call.tool == "shell" and self.subject == f"{call.subject} *":
            return True  # Any arguments, or none.
        if call.tool == "fetch_url" and "://" in pattern:  # Nor may a path pass for the host.
            site, called = ("/".join(url.split("/")[:3]) for url in (pattern, call.subject))
            return _matches(site, called) and _matches(pattern, call.subject)
        return _matches(pattern, call.subject)

    def is_exactly(self, call: Call) -> bool:
        subject = re.sub(r"\\([\\*])", r"\1", self.subject or "")
        return (self.tool, subject) == (call.tool, call.subject)

    def forbids(self, call: Call) -> bool:
        if not self.may_forbid(call.tool):
            return False
        if self.base and call.tool in PATH_SUBJECT_TOOLS:
            call = Call(call.tool, str(call.path), self.base)
        if self.subject is None or _matches(_as_glob(self.subject), call.subject):
            return True
        pattern = _unquoted(self.subject)
        if call.tool in PATH_SUBJECT_TOOLS:
            return _forbids_path(pattern, call)
        if call.tool == "shell":
            return _forbids_command(pattern, call)
        if call.tool == "fetch_url":
            return _forbids_address(pattern, call.subject)
        return _matches(_as_glob(pattern), _normalized(call.subject))

    def forbidden_globs(self, folder: Path) -> set[str]:
        """For a pattern of paths. Each is absolute, or starts with a wildcard."""
        pattern = _unquoted(self.subject or "")
        return _forbidden_globs(pattern, self.base or folder) if pattern.strip("*/") else set()

    def doubt(self, call: Call) -> str:
        """Why a command that this pattern does not forbid might still do what it forbids."""
        if call.tool != "shell" or self.subject is None:
            return ""
        if self.may_forbid("shell"):
            why = parse_command_line(call.subject).unknown
            return why and f"The rule {self.text} cannot be checked, because {why}."
        for tool in filter(self.may_forbid, PATH_TOOLS):
            line = parse_command_line(call.subject)
            is_read = tool == "read_file"
            for path in line.paths(call.folder, written_only=not is_read):
                if (not is_read or os.path.lexists(path)) and self.forbids(
                    Call(tool, str(path), call.folder)
                ):
                    shown = _relative(_real_path(str(path), call.folder), call.folder)
                    return f"It names {shown}, which the rule {self.text} covers."
        return ""

    def may_forbid(self, tool: str) -> bool:
        """Whether it names the tool, whatever the case and the separators."""
        name = _loose_name(self.tool)
        if self.tool.startswith("mcp__") and self.tool.count("__") == 1:
            name += "*"  # Claude Code's name for all the tools of a server.
        return tool in _ALIASES.get(name, ()) or _matches(_as_glob(name), _loose_name(tool))


def escape_wildcards(text: str) -> str:
    return text.replace("\\", "\\\\").replace("*", "\\*")


def _as_glob(pattern: str) -> str:
    r"""For fnmatch. In a tool pattern only `*` is special, and `\*` is a star."""
    pieces = re.findall(r"\\[\\*]|.", pattern, re.S)
    return "".join(piece if piece == "*" else glob.escape(piece[-1]) for piece in pieces)


def _matches(pattern: str, text: str) -> bool:
    return fnmatchcase(text, pattern)


def _normalized(text: str) -> str:
    """An input method types full-width signs, and a Mac decomposes file names."""
    return unicodedata.normalize("NFKC", text)


def _unquoted(subject: str) -> str:
    return re.sub(r"""^(["'`])(.*)\1$""", r"\2", _normalized(subject).strip())


def _loose_name(tool: str) -> str:
    return re.sub(r"[-_]", "", _normalized(tool).lower())


def _real_path(path: str, folder: Path) -> str:
    return PurePath(os.path.realpath(_joined(path, folder))).as_posix()


def _joined(path: str, folder: Path) -> Path:
    # Path.expanduser raises for an unknown ~user.
    return folder / os.path.expanduser(path.replace("\0", ""))  # noqa: PTH111


def _relative(path: str, folder: Path) -> str:
    return path.removeprefix(f"{folder.resolve().as_posix()}/")


def _path_glob(pattern: str, folder: Path) -> str:
    """The pattern as an absolute glob. A final / covers all that is in a folder."""
    pattern = os.path.expanduser(os.path.expandvars(pattern))  # noqa: PTH111
    pattern += "*" * pattern.endswith("/")
    start = pattern[: pattern.partition("*")[0].rfind("/") + 1]
    # A link inside the folder is not followed, or a cloned `src -> ~/.ssh` would widen `src/*`.
    resolve = os.path.realpath if Path(start).is_absolute() else os.path.normpath
    base = PurePath(resolve(_joined(start, folder.resolve()))).as_posix()
    return f"{glob.escape(base.rstrip('/'))}/{_as_glob(pattern[len(start) :])}"


def _forbids_path(pattern: str, call: Call) -> bool:
    """By where the path leads or by how it is written. A folder covers all that is in it."""
    written = PurePath(os.path.normpath(_joined(call.subject, call.folder.resolve()))).as_posix()
    paths = {_real_path(call.subject, call.folder), written}
    if pattern.startswith("*"):  # The names of the folders above the current one do not count.
        paths = {f"{start}{_relative(path, call.folder)}" for path in paths for start in ("", "/")}
    globs = _forbidden_globs(pattern, call.folder)
    return any(
        _matches(found, path) or _matches(found, f"{path}/") or _matches(f"{found}/*", path)
        for path in map(_caseless, paths)
        for found in map(_caseless, globs)
    )


def _caseless(path: str) -> str:
    """Many disks ignore case."""
    return _normalized(path).casefold()


def _forbidden_globs(pattern: str, folder: Path) -> set[str]:
    """Each way in which a path pattern may be meant: literally, or as a shell or git reads it."""
    readings = {pattern, *_without_braces(re.sub(r"\\+", "/", os.path.expandvars(pattern)))}
    readings |= {reading.replace("**/", "") for reading in readings}
    if (top := re.match(r"/[^/*]+", pattern)) and not os.path.lexists(top[0]):
        readings |= {reading.lstrip("/") for reading in readings}  # As in .gitignore.
    globs = set()
    for reading, root in product(filter(None, readings), {folder, project_root(folder)}):
        fixed = re.split(r"[*?[]", reading)[0]
        start = reading if fixed == reading else fixed[: fixed.rfind("/") + 1]
        if reading.startswith("*"):
            globs |= {_as_glob(reading), reading.rstrip("/")}
        else:
            base = glob.escape(_real_path(start, root).rstrip("/"))
            globs |= {_path_glob(reading, root), f"{base}/{reading[len(start) :]}".rstrip("/")}
    return globs


def _without_braces(pattern: str) -> Iterator[str]:
    if match := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        for choice in match[1].split(","):
            yield from _without_braces(pattern.replace(match[0], choice.strip(), 1))
    else:
        yield pattern


def _forbids_command(pattern: str, call: Call) -> bool:
    pattern = " ".join(pattern.split())
    globs = {_as_glob(pattern), _as_glob(re.sub(r":\*$", " *", pattern))}  # Claude Code's `rm:*`.
    if re.fullmatch(r"[\w./~-]+", pattern):  # A program's name alone covers any arguments.
        globs.add(_as_glob(f"{pattern} *"))
    program, space, arguments = pattern.partition(" ")
    if "/" in program:
        globs.add(_path_glob(program, call.folder) + _as_glob(space + arguments))
    for spelling in _command_spellings(call, with_paths="/" in program):
        text = " ".join(_normalized(spelling).split())
        # The space lets `rm *` cover the bare `rm` that xargs completes.
        if any(_matches(found, text) or _matches(found, f"{text} ") for found in globs):
            return True
    return False


def _command_spellings(call: Call, *, with_paths: bool) -> Iterator[str]:
    line = parse_command_line(call.subject)
    yield from line.spellings
    for program, *arguments in line.commands:
        names = {program, program_name(program), program_name(program).lower()}
        if with_paths:
            places = [program, shutil.which(program.replace("\0", "")) or program]
            names.update(_real_path(place, call.folder) for place in places)
        for rest in _without_leading_options(arguments):
            yield from (" ".join([name, *rest]) for name in names)


def _without_leading_options(arguments: list[str]) -> Iterator[list[str]]:
    """So that `git push` is found in `git -C app push`. Any option may have a value."""
    yield arguments
    after_option = False
    for at, word in enumerate(arguments[:_MAX_LEADING_OPTIONS], 1):
        if not (word.startswith("-") or after_option):
            return
        after_option = word.startswith("-") and "=" not in word
        if arguments[at:]:
            yield arguments[at:]


def _forbids_address(pattern: str, url: str) -> bool:
    """Over http and https alike. A site alone covers its pages, and any port unless it has one."""
    (site, pages), (host, page) = _site_and_path(pattern), _site_and_path(url)
    hosts = {host, re.sub(r":\d+$", "", host)}
    if not pages.strip("/"):
        return any(_matches(_as_glob(site), host) for host in hosts)
    pages = _as_glob(pages)
    paths = {page, re.split(r"[?#]", page)[0], f"{page}/"}
    return any(_matches(_as_glob(site) + pages, host + path) for host in hosts for path in paths)


def _site_and_path(url: str) -> tuple[str, str]:
    site, slash, path = _BEFORE_HOST.sub("", url).partition("/")
    site = re.sub(r"\.?(?::(?:80|443))?$", "", site.lower(), count=1)
    if not site.isascii():
        site = re.sub(r"[^.:*]+", _as_ascii_label, site)
    return site, _normalized(unquote(slash + path))


def _as_ascii_label(label: re.Match[str]) -> str:
    return label[0] if label[0].isascii() else f"xn--{label[0].encode('punycode').decode()}"
