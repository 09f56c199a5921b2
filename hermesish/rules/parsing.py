"""Reads RULES.md as people type it: any list marker, among headings and prose."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish import paths
from hermesish.errors import did_you_mean
from hermesish.store.markdown import FENCE, INVISIBLE, LIST_MARKER, with_blank_comments
from hermesish.text import lazy_pattern

_HEADING = lazy_pattern(r"\s*([#＃]{1,6})\s*([^#＃\d\s].*|(?<=\s).+)")
_UNDERLINE = lazy_pattern(r"\s*(?:(=)={2,}|(?:[-*_] ?){3,})\s*")
_PATH_START = r"(?:~(?=[/\\]|$)|\$\{?HOME\}?|%USERPROFILE%|\.{0,2}/(?=[^\s/])|[A-Za-z]:[/\\])"
_ENCLOSED_PATH = lazy_pattern(rf"""[`"'“「(\[]({_PATH_START}[^`"'”」)\]]*)""")
_BARE_PATH = lazy_pattern(rf"(?<![!-9;-~])({_PATH_START}.*)")
_ONLY_A_PATH = lazy_pattern(rf"(?i:in |for )?(?:`{_PATH_START}[^`]*`:?|{_PATH_START}[^\s、。]*)")
_AFTER_PATH = lazy_pattern(r"(?:\s*(?:では|の場合|のルール|用|のみ|[:.。])|\s+only|[/\\]\*+)+$")
_CODE = lazy_pattern(r"(``?)([^`]+)\1")
_WITH_SUBJECT = lazy_pattern(r"[A-Za-z*][\w*-]* ?\(.+", re.S)
_TOOL_NAME = lazy_pattern(r"[\w*-]*[A-Za-z][\w*-]*", re.ASCII)
_BANS_A_TOOL = lazy_pattern(
    r"(?:(?:never|do not|don['’]?t) (?:use|call)|no) (?:the )?`(shell|\w+_[\w*]+)`(?: tool)?\W*"
    r"|`(shell|\w+_[\w*]+)` ?(?:ツール)?[はを]?(?:使わない|使うな|使用しない|(?:使用)?禁止).{0,8}",
    re.I,
)
_BELOW_ALL_HEADINGS = 7
_MAX_PATH = 300
_MAX_WRAPPED_LINES = 50


class Rule(Struct, frozen=True, dict=True):
    text: str
    """As it is written, with its patterns."""
    folder: Path | None = None
    """None is everywhere."""
    lines: range = range(0)
    """Counted from 0."""

    @property
    def line(self) -> int:
        return self.lines.start + 1

    @property
    def words(self) -> str:
        """Without its patterns."""
        patterns = self.patterns
        return _CODE.sub(
            lambda code: "" if code[2].strip() in patterns else code[0], self.text
        ).strip()

    @cached_property
    def patterns(self) -> list[str]:
        """What has the form of a tool pattern, as `print(x)` does, though it names no tool."""
        text = _half_width(self.text)
        if banned := _BANS_A_TOOL.fullmatch(text):
            return [banned[1] or banned[2]]
        # In a sentence, a tool's name alone may as well recommend it.
        return [
            code
            for code in (match[2].strip() for match in _CODE.finditer(text))
            if _WITH_SUBJECT.fullmatch(code) or (_TOOL_NAME.fullmatch(code) and self.ends_in(code))
        ]

    def ends_in(self, code: str) -> bool:
        """Whether this code stands after the rule's last sentence, where patterns go."""
        text = _half_width(self.text)
        sentences = _CODE.sub(lambda match: " " * len(match[0]), text).rstrip(" ,、")
        is_closed = not sentences or sentences[-1] in ".。!:-—"
        return is_closed and code in text[len(sentences) :]

    def holds_in(self, folder: Path) -> bool:
        return self.folder is None or is_inside(folder, self.folder)


class Heading(Struct, frozen=True):
    line: int
    level: int
    folder: Path | None
    """Its own, or that of a heading above it."""


class RulesFile(Struct):
    lines: list[str] = field(default_factory=list)
    """With comments blanked."""
    folders: list[Path | None] = field(default_factory=list)
    """The folder that each line is for."""
    rules: list[Rule] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line, counted from 1."""
    is_readable: bool = True

    def in_force(self, folder: Path) -> list[Rule]:
        return [rule for rule in self.rules if rule.holds_in(folder)]

    def text_for(self, folder: Path) -> str:
        """Without the parts for other folders. Empty if only headings are left."""
        here = {scope for scope in set(self.folders) if not scope or is_inside(folder, scope)}
        kept = [index for index, scope in enumerate(self.folders) if scope in here]
        headings = {heading.line for heading in self.headings}
        if not any(re.search(r"\w", self.lines[index]) for index in set(kept) - headings):
            return ""
        text = "\n".join(self.lines[index].rstrip() for index in kept)
        return re.sub(r"\n{3,}", "\n\n", text).strip()


def is_inside(path: Path, folder: Path) -> bool:
    real = Path(paths.composed(os.path.realpath(path)))
    return real.is_relative_to(paths.composed(str(folder)))


def parse_rules(text: str) -> RulesFile:
    file = RulesFile(INVISIBLE.sub("", with_blank_comments(text)).replace("\xa0", " ").split("\n"))
    above: list[Heading] = []
    blocks: list[tuple[Rule, int | None]] = []  # With the indent of its marker, if it has one.
    for index, line in enumerate(lines := list(_outside_code(file))):
        if heading := _heading(line, "".join(lines[index + 1 : index + 2]), index):
            above = [other for other in above if other.level < heading.level]
            if heading.folder is None and above:
                heading = replace(heading, folder=above[-1].folder)
            elif heading.folder and not heading.folder.is_absolute():
                problem = "this folder is not a full path, so its rules hold everywhere."
                file.problems.append((index + 1, f"{problem} Start it with ~/ or /."))
                heading = replace(heading, folder=None)
            elif hint := _misspelling(heading.folder):
                file.problems.append((index + 1, f"there is no such folder.{hint}"))
            above.append(heading)
            file.headings.append(heading)
        file.folders.append(folder := above[-1].folder if above else None)
        if not heading and line.strip() and not _UNDERLINE.fullmatch(line):
            _add_line(blocks, Rule(line, folder, range(index, index + 1)))
    has_list = any(indent is not None for _, indent in blocks)
    file.rules = [
        rule
        for rule, indent in blocks
        if rule.text and (indent is not None or not has_list or rule.patterns)
    ]
    return file


def _outside_code(file: RulesFile) -> Iterator[str]:
    """Each line, or an empty one in place of front matter and of a block of code."""
    lines = file.lines
    has_front_matter = re.match(r"---\n\w+:", "\n".join(lines[:2])) and "---" in lines[1:]
    start = lines.index("---", 1) + 1 if has_front_matter else 0
    lines[:start] = [""] * start
    fences = [index for index, line in enumerate(lines) if FENCE.fullmatch(line)]
    if len(fences) % 2:
        file.problems.append((fences.pop() + 1, "this block of code is never closed."))
    pairs = zip(fences[::2], fences[1::2], strict=True)
    in_code = {index for first, last in pairs for index in range(first, last + 1)}
    for index, line in enumerate(lines):
        if index in in_code and re.search(r"\b(?:shell|\w+_file|fetch_url)\(", line):
            file.problems.append((index + 1, "a pattern in a block of code is not enforced."))
        yield "" if index in in_code or FENCE.fullmatch(line) else line


def _add_line(blocks: list[tuple[Rule, int | None]], new: Rule) -> None:
    marker = LIST_MARKER.match(new.text)
    indent = len(new.text) - len(new.text.lstrip())
    new = replace(new, text=new.text[marker.end() if marker else 0 :].strip())
    if blocks and blocks[-1][0].lines.stop == new.lines.start:
        last, last_indent = blocks[-1]
        is_indented = last_indent is not None and indent > last_indent
        is_only_code = not _CODE.sub("", _half_width(new.text)).strip(" ,、")
        is_wrapped = not marker and (is_indented or new.text[:1].islower())
        if (is_wrapped and len(last.lines) < _MAX_WRAPPED_LINES) or (
            is_only_code and (is_indented or not marker)
        ):
            lines = range(last.lines.start, new.lines.stop)
            blocks[-1] = Rule(f"{last.text} {new.text}".strip(), last.folder, lines), last_indent
            return
    blocks.append((new, indent if marker else None))


def _heading(line: str, next_line: str, index: int) -> Heading | None:
    line = line.rstrip()[: 2 * _MAX_PATH]
    if match := _HEADING.fullmatch(line):
        return Heading(index, len(match[1]), _folder(match[2].rstrip("# ")))
    if not line.strip() or LIST_MARKER.match(line):
        return None
    is_a_rule = line[0].isspace() or Rule(line).patterns
    if (underline := _UNDERLINE.fullmatch(next_line)) and not is_a_rule:
        return Heading(index, 1 if underline[1] else 2, _folder(line))
    if _ONLY_A_PATH.fullmatch(_plain(line)) and (folder := _folder(line)):
        return Heading(index, _BELOW_ALL_HEADINGS, folder)
    return None


def _folder(title: str) -> Path | None:
    title = _plain(title)
    if not (found := _ENCLOSED_PATH.search(title) or _BARE_PATH.search(title)):
        # "CI/CD" names no folder, but "code/lantern" may.
        is_below_home = "/" in title and os.path.isdir(Path.home() / title)  # noqa: PTH112
        return Path(title) if is_below_home else None
    typed = re.sub(r"^(?:\$\{?HOME\}?|%USERPROFILE%)", "~", _AFTER_PATH.sub("", found[1].strip()))
    typed = typed.replace("\\ ", " ").replace("\\", "/")
    if typed.startswith("."):
        return Path(typed)
    # A name may have spaces in it, or a remark may follow it.
    readings = [typed, *(typed[: gap.start()] for gap in re.finditer(r"\s+", typed[:_MAX_PATH]))]
    folders = [paths.find_typed_path(Path("/"), reading) for reading in [typed, *readings[:0:-1]]]
    if (folder := next(filter(os.path.isdir, folders), None)) is None and typed.rfind("/") == 0:
        return None  # A slash command, such as /undo.
    return Path(os.path.realpath(folder or folders[0]))


def _misspelling(folder: Path | None) -> str:
    """Any other folder that is missing may be on another machine."""
    if folder is None or os.path.lexists(folder):
        return ""
    return did_you_mean(folder.name, paths.names_in(folder.parent))


def _plain(title: str) -> str:
    title = _half_width(title).replace("〜", "~").strip()
    return re.sub(r"^(\*\*|__)(.*)\1:?$", r"\2", title)


def _half_width(text: str) -> str:
    """NFKC on the whole text would change other characters of a name too."""
    return re.sub("[\u3000\uff01-\uff5e]+", lambda run: unicodedata.normalize("NFKC", run[0]), text)
