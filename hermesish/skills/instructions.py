"""A skill as the model gets it: its body, with the user's arguments, and a list of its files."""

import os
import re
import shlex
from collections import Counter
from pathlib import Path, PurePosixPath

from hermesish.store.skill_files import Skill
from hermesish.text import lazy_pattern, pluralize

_MAX_SCRIPTS, _MAX_OTHER_FILES, _MAX_FOLDERS = 100, 30, 15
_SCRIPT_SUFFIXES = {".bat", ".cjs", ".cmd", ".js", ".mjs", ".ps1", ".py", ".rb", ".sh", ".ts"}
_GENERATED_FOLDERS = {"__pycache__", "node_modules", "venv"}
_CODE = lazy_pattern(r"```.*?```|~~~.*?~~~|`[^`\n]+`", re.S)


def skill_instructions(skill: Skill, message: str | None = None) -> str:
    """`message` is what the user entered. It is None when the model chose the skill itself."""
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", str(skill.path.parent))
    if message is not None:
        arguments = re.sub(rf"^/{re.escape(skill.name)}(?!\S)", "", message.strip(), flags=re.I)
        body = _with_arguments(body, skill, arguments.strip())
    elif "$ARGUMENTS" in body:
        body += "\n\n[$ARGUMENTS stands for what the user asked for.]"
    return body + _file_list(skill)


def _with_arguments(body: str, skill: Skill, arguments: str) -> str:
    """Fills in the placeholders that Claude Code defines. One pass, so arguments stay as typed."""
    words = _split_arguments(arguments)
    named = dict.fromkeys(skill.argument_names, "")
    named.update(zip(skill.argument_names, words, strict=False))
    # In a skill that shows no sign of taking arguments, $1 in code belongs to a shell or to awk.
    takes_arguments = named or skill.argument_hint or "$ARGUMENTS" in body
    code = [] if takes_arguments else [range(*match.span()) for match in _CODE.finditer(body)]
    names = "|".join(map(re.escape, sorted(["ARGUMENTS", *named], key=len, reverse=True)))
    placeholder = re.compile(
        rf"(\\*)\$(?:ARGUMENTS\[(\d{{1,3}})\]|(?:(\d{{1,3}})(?![.,]\d)|({names}))(?![A-Za-z0-9_]))"
    )

    def fill(match: re.Match[str]) -> str:
        backslashes, index, name = match[1], match[2] or match[3], match[4]
        if any(match.start() in span for span in code):
            return match[0]
        if len(backslashes) == 1:
            return match[0][1:]
        if name:
            return backslashes + named.get(name, arguments)
        return backslashes + words[int(index)] if int(index) < len(words) else match[0]

    return placeholder.sub(fill, body)


def _split_arguments(arguments: str) -> list[str]:
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.whitespace += "\u3000"
    lexer.escape = ""  # A Windows path keeps its backslashes.
    try:
        return list(lexer)
    except ValueError:  # An apostrophe, most likely.
        return arguments.split()


def _file_list(skill: Skill) -> str:
    folder = skill.path.parent
    files = [file for file in _files_in(folder) if str(file) != skill.path.name]
    scripts = [file for file in files if _is_script(file)]
    others = [file for file in files if not _is_script(file)]
    # Scripts come last, because a result that is too long keeps its head and its tail.
    groups = (("other files", others, _MAX_OTHER_FILES), ("scripts", scripts, _MAX_SCRIPTS))
    return "".join(
        f"\n\n[Its {title}, in {folder}: {_format_files(group, limit)}]"
        for title, group, limit in groups
        if group
    )


def _files_in(folder: Path) -> list[PurePosixPath]:
    """Relative to the folder, and the least deep first."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in _GENERATED_FOLDERS]
        relative = PurePosixPath(*Path(parent).relative_to(folder).parts)
        files += [relative / name for name in names if name[0] != "."]
    return sorted(files, key=lambda file: (len(file.parts), file))


def _is_script(file: PurePosixPath) -> bool:
    is_in_scripts = len(file.parts) == 2 and file.parts[0] in ("scripts", "bin")
    return is_in_scripts or file.suffix.lower() in _SCRIPT_SUFFIXES


def _format_files(files: list[PurePosixPath], limit: int) -> str:
    """Files beyond the limit are counted by folder, which the model can list."""
    parts = list(map(str, files[:limit]))
    folders = Counter(str(file.parent) for file in files[limit:])
    parts += [f"{size} more in {name}/" for name, size in folders.items()][:_MAX_FOLDERS]
    if len(folders) > _MAX_FOLDERS:
        parts.append(f"and {pluralize(len(folders) - _MAX_FOLDERS, 'more folder')}")
    return ", ".join(parts)
