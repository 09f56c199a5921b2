"""A workspace's rules: reading them, and adding or removing one without disturbing the rest."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from hermesish import paths
from hermesish.errors import HermesishError, UsageError
from hermesish.nlp.same_text import text_key
from hermesish.rules.parsing import Rule, RulesFile, parse_rules
from hermesish.schema.journal import FileChange
from hermesish.store.file_history import FileHistory
from hermesish.store.markdown import RULES_FILE, MarkdownFiles, as_one_line
from hermesish.text import one_line, sanitize

MAX_RULE_CHARACTERS = 1000


class RuleBook:
    def __init__(self, files: MarkdownFiles, history: FileHistory) -> None:
        self.path = files.root / RULES_FILE
        self._files = files
        self._history = history
        self._parsed = ("", RulesFile())
        self.changes: list[FileChange] = []
        """Those that were made through this object, in order."""

    def read(self) -> RulesFile:
        if (text := self._files.read_with_comments(self.path)) is None:
            return RulesFile(is_readable=False)
        if text != self._parsed[0]:
            self._parsed = (text, parse_rules(text))
        return self._parsed[1]

    def add(
        self,
        text: str,
        folder: Path | None = None,
        *,
        replacing: Rule | None = None,
        by: str = "user",
        propose: bool = False,
        source: str | None = None,
    ) -> FileChange | None:
        """None if the rule is there already."""
        rule = Rule(as_rule_text(text), folder and folder.resolve())

        def edit(before: str | None) -> str | None:
            file, lines = parse_rules(before or ""), _lines(before)
            wanted = Counter(map(_key, file.rules))
            if replacing:
                old = _find(file, replacing)
                lines[old.lines.start : old.lines.stop] = [f"- {rule.text}"]
                wanted[_key(old)] -= 1
            elif wanted[_key(rule)] or wanted[_key(replace(rule, folder=None))]:
                return before
            else:
                _insert(lines, file, rule)
            wanted[_key(rule)] += 1
            return self._checked(lines, wanted)

        return self._change(edit, f"keep: {one_line(rule.text, 70)}", by, propose, source)

    def remove(
        self, rule: Rule, *, by: str = "user", source: str | None = None
    ) -> FileChange | None:
        def edit(before: str | None) -> str:
            file, lines = parse_rules(before or ""), _lines(before)
            found = _find(file, rule)
            del lines[found.lines.start : found.lines.stop]
            return self._checked(lines, Counter(map(_key, file.rules)) - Counter([_key(found)]))

        return self._change(edit, f"remove: {one_line(rule.text, 70)}", by, False, source)

    def _change(
        self,
        edit: Callable[[str | None], str | None],
        reason: str,
        by: str,
        propose: bool,
        source: str | None,
    ) -> FileChange | None:
        change = self._history.change(self.path, edit, reason, by, propose=propose, source=source)
        if change and not propose:
            self.changes.append(change)
        return change

    def _checked(self, lines: list[str], wanted: Counter[tuple[str, Path | None]]) -> str:
        """A line that opens or closes a comment, say, could switch other rules off."""
        text = "".join(f"{line}\n" for line in lines)
        file = parse_rules(text)
        found = Counter(map(_key, file.rules))
        # Plain lines count as rules only while the file has no list, but are sent either way.
        found.update(
            (text_key(line), folder) for line, folder in zip(file.lines, file.folders, strict=True)
        )
        if wanted - found:
            raise HermesishError(f"That would change other rules, so edit {self.path} by hand.")
        return text


def as_rule_text(text: str) -> str:
    line = as_one_line(sanitize(text))
    if len(line) > MAX_RULE_CHARACTERS:
        raise UsageError(f"A rule has at most {MAX_RULE_CHARACTERS:,} characters.")
    if not (rules := parse_rules(f"- {line.removeprefix('- ')}").rules):
        raise UsageError("The rule is empty.")
    return rules[0].text


def folder_for(scope: str, folder: Path, *, is_about_a_call: bool = False) -> Path | None:
    """The project, if the user said so or corrected a call in it. None is everywhere."""
    project = paths.project_root(folder)
    is_local = scope == "here" or (is_about_a_call and not scope)
    return project if is_local and project != Path.home().resolve() else None


def find_rule(rules: list[Rule], part: str) -> Rule:
    """The one rule that has these words."""
    key = text_key(part.removeprefix("- "))
    exact = [rule for rule in rules if text_key(rule.text) == key]
    found = exact[:1] or [rule for rule in rules if key and key in text_key(rule.text)]
    if len(found) != 1:
        problem = f"{len(found)} rules here hold" if found else "No rule here holds"
        raise UsageError(f"{problem} “{one_line(part, 60)}”.")
    return found[0]


def _key(rule: Rule) -> tuple[str, Path | None]:
    return text_key(rule.text), rule.folder


def _find(file: RulesFile, rule: Rule) -> Rule:
    if found := next((other for other in file.rules if _key(other) == _key(rule)), None):
        return found
    raise UsageError(f"“{one_line(rule.text, 60)}” is no longer in {RULES_FILE}.")


def _insert(lines: list[str], file: RulesFile, rule: Rule) -> None:
    """After the last rule for the same folder, or else where that folder's rules would start."""
    item = f"- {rule.text}"
    own_heading = [heading for heading in file.headings if heading.folder == rule.folder]
    if siblings := [other for other in file.rules if other.folder == rule.folder]:
        lines.insert(siblings[-1].lines.stop, item)
    elif rule.folder and not own_heading:
        # A deeper heading would be read as part of the folder before it.
        level = min([2, *(heading.level for heading in file.headings if heading.folder)])
        gap = [""] if lines and lines[-1].strip() else []
        lines += [*gap, f"{'#' * level} {_as_heading(rule.folder)}", item]
    else:
        start = own_heading[0].line + 1 if rule.folder else 0
        others = (at for at in range(start, len(lines)) if file.folders[at] != rule.folder)
        end = next(others, len(lines))
        lines[end:end] = [item, ""] if end < len(lines) else [item]


def _as_heading(folder: Path) -> str:
    shown = paths.for_display(folder)
    return f"`{shown}`" if " " in shown else shown


def _lines(text: str | None) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
