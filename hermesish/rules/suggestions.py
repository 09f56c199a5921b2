"""The tool patterns that would enforce a correction, judging by the calls that came before it.

A pattern is suggested only if it accounts for every word of what is forbidden. "Don't commit
without asking" gets none, because `shell(git commit*)` would forbid more than was said.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hermesish.nlp.correction_wording import FILLER
from hermesish.nlp.corrections import Correction
from hermesish.nlp.rarity import content_words
from hermesish.nlp.tokenizer import tokenize
from hermesish.permissions.patterns import PATH_TOOLS, Call, ToolPattern, escape_wildcards
from hermesish.permissions.shell_syntax import parse_command_line, program_name
from hermesish.text import lazy_pattern

# Asking for one program of a group rejects the one that was just run.
_ALTERNATIVES = [
    group.split()
    for group in (
        "pip uv poetry conda mamba pipenv pdm",
        "npm yarn pnpm bun",
        "npx bunx",
        "docker podman",
        "apt apt-get",
        "grep rg",
        "find fd",
        "curl wget",
        "rm trash",
        "black ruff",
        "flake8 pylint ruff",
        "unittest pytest",
        "jest vitest",
        "terraform tofu",
        "mvn gradle",
    )
]
# Without a call to go by, these may be ordinary words.
_PROGRAMS = {"sudo", "git", "brew", "sed", "ssh", "kubectl"}.union(*_ALTERNATIVES) - {
    "black",
    "bun",
    "find",
    "tofu",
    "trash",
}
_ALSO_NAMED = {"pip": "pip3", "pip3": "pip", "--force": "-f", "-f": "--force"}
_IN_ENGLISH = {"プッシュ": "push", "コミット": "commit", "インストール": "install", "強制": "force"}
_NAME = lazy_pattern(r"[a-z0-9_./~*@+-]*[a-z0-9_/*]|[^\x00-\x7f]+")
_SAYS_NO_MORE = (
    "command tool call directly install package dependency file folder directory anything hand "
    "yourself manually branch flag option site コマンド 直接 ファイル フォルダ ディレクトリ "
    "パッケージ ブランチ オプション 以下 配下 手動 サイト 統一 管理 依存 management manager"
)
_CHANGES = lazy_pattern(
    r"\b(?:touch|edit|chang|modif|overwrit|rewrit|updat|alter|mess|leav)\w*|\bwrit\w+ (?:to|in)\b"
    r"|編集|変更|上書き|書き換え|更新|[触変]|いじ|さわ"
)
_READS = lazy_pattern(r"\b(?:read|open|look)(?:ing)?\b|[読開]")
_FETCHES = lazy_pattern(r"\b(?:fetch|visit|open|read|brows|cit|link)\w*|アクセス|参照|[読開]")
_PATH = lazy_pattern(r"[\w.*~/-]*/[\w.*/-]*|\.\w[\w.-]+|[\w*-]+\.(?:lock|json|ya?ml|toml|md|txt)")


def suggest_patterns(correction: Correction, calls: Sequence[Call]) -> list[str]:
    """`calls` are the latest first."""
    lines = (parse_command_line(call.subject) for call in calls if call.tool == "shell")
    commands = [[program_name(words[0]), *words[1:]] for line in lines for words in line.commands]
    wanted = {name for phrase in correction.preferred for name in _names(phrase)}
    found = []
    for phrase in correction.rejected:
        found += (
            _for_commands(_names(phrase), [*commands, *_commands_in(phrase, correction.text)])
            or _for_files(phrase, correction.text, calls)
            or _for_sites(phrase, calls)
        )
    if not correction.rejected:
        found = _for_alternative(wanted, commands)
    return [text for text in dict.fromkeys(found) if _is_usable(text, correction)]


def _is_usable(text: str, correction: Correction) -> bool:
    """It must not forbid what was asked for, as `pytest *` does to "uv run pytest"."""
    pattern = ToolPattern.parse(text)
    ends = [
        words[at:] for words in map(str.split, correction.preferred) for at in range(len(words))
    ]
    asked = (" ".join(words) for words in ends if words[0] in _PROGRAMS or "python" in words[0])
    first = next(asked, "")
    return "`" not in text and not pattern.forbids(Call("shell", first, Path()))


def _names(phrase: str) -> list[str]:
    for japanese, english in _IN_ENGLISH.items():
        phrase = phrase.replace(japanese, f" {english} ")
    return [
        name
        for name in _NAME.findall(FILLER.sub(" ", phrase))
        if name.startswith("-") or (content_words(name) and not _is_only_hiragana(name))
    ]


def _is_only_hiragana(name: str) -> bool:
    return re.fullmatch("[ぁ-ゖ、。]+", name) is not None


def _adds_nothing(names: Sequence[str]) -> bool:
    words = (word for name in names for word in content_words(name))
    general = set(tokenize(_SAYS_NO_MORE))
    return all(general.issuperset(word.terms) for word in words)


def _commands_in(phrase: str, text: str) -> Iterator[list[str]]:
    """Those that the correction spells out itself."""
    for code in re.findall(r"`([^`]+)`", text):
        if code.lower() in phrase and (words := code.split()) and words[0] in _PROGRAMS:
            yield words
    names = _names(phrase)
    yield from ([name] for name in names if name in _PROGRAMS)
    if "push" in names and "force" in " ".join(names):
        yield ["git", "push", "--force"]


def _for_commands(names: list[str], commands: Sequence[list[str]]) -> list[str]:
    names = [part for name in names for part in re.split(r"(?<=^force)-", name)]
    # "pip" means the program rather than the second word of `uv pip`.
    for words in sorted(commands, key=lambda words: words[0] not in names):
        named = [at for at, word in enumerate(words) if any(_is_named(word, n) for n in names)]
        others = [name for name in names if not any(_is_named(word, name) for word in words)]
        if not named or not _adds_nothing(others):
            continue
        has_subcommand = 1 in named and re.fullmatch(r"[a-z][a-z-]*", words[1]) is not None
        rest = [words[at] for at in named if at > has_subcommand]
        if named[0] == 0 or has_subcommand or all(word.startswith("--") for word in rest):
            return _shell_patterns(words[: 1 + has_subcommand], rest)
    return []


def _is_named(word: str, name: str) -> bool:
    spellings = (word, _ALSO_NAMED.get(word, word))
    return any(tokenize(spelling) == tokenize(name) for spelling in spellings)


def _for_alternative(wanted: set[str], commands: Sequence[list[str]]) -> list[str]:
    for words in commands:
        program = words[0].removesuffix("3")
        rivals = {name for group in _ALTERNATIVES if program in group for name in group}
        if program not in wanted and wanted & rivals and _adds_nothing(list(wanted - rivals)):
            installs = words[1:2] in (["install"], ["add"])
            return _shell_patterns(words[: 1 + installs], [])
    return []


def _shell_patterns(start: list[str], arguments: list[str]) -> list[str]:
    words = [*start, *arguments]
    patterns = []
    for spelling in (words, [_ALSO_NAMED.get(word, word) for word in words]):
        escaped = list(map(escape_wildcards, spelling))
        text = "* ".join([" ".join(escaped[: len(start)]), *escaped[len(start) :]])
        patterns.append(f"shell({text}{'*' if words[1:] else ' *'})")
    return patterns


def _for_files(phrase: str, text: str, calls: Sequence[Call]) -> list[str]:
    tools: tuple[str, ...] = ("edit_file", "write_file") if _CHANGES.search(phrase) else ()
    if not (tools := tools or ("read_file",) * bool(_READS.search(phrase))):
        return []
    names = _names(_READS.sub(" ", _CHANGES.sub(" ", phrase)))
    for name in names:
        if not _adds_nothing([other for other in names if other != name]):
            continue
        typed = re.search(re.escape(name), text, re.I)
        path = _path_named(name, calls) or (typed[0] if typed and _PATH.fullmatch(name) else "")
        if path:
            return [f"{tool}({path}{'*' * path.endswith('/')})" for tool in tools]
    return []


def _path_named(name: str, calls: Sequence[Call]) -> str:
    """The file of a call, or the folder above it, that has this name."""
    for call in (call for call in calls if call.tool in PATH_TOOLS):
        is_inside = call.path.is_relative_to(call.folder)
        path = PurePosixPath(
            (call.path.relative_to(call.folder) if is_inside else call.path).as_posix()
        )
        for part in (path, *path.parents):
            if name.rstrip("/") in (part.name.lower(), part.stem.lower(), str(part).lower()):
                return escape_wildcards(str(part)) + "/" * (part != path)
    return ""


def _for_sites(phrase: str, calls: Sequence[Call]) -> list[str]:
    names = _names(_FETCHES.sub(" ", phrase))
    for call in (call for call in calls if call.tool == "fetch_url"):
        host = re.sub(r"^\w+://|[/:?#].*", "", call.subject).lower()
        labels = {host, host.removeprefix("www."), *host.split(".")[-2:-1]}
        if labels.intersection(names) and _adds_nothing(list(set(names) - labels)):
            return [f"fetch_url({host})"]
    return []
