"""The commands that a shell command line would run, as far as its text shows."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, dropwhile, islice, pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from hermesish.text import lazy_pattern, replace_surrogates

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_MAX_CHARACTERS = 1_000_000
_MAX_NESTING = 20
_MAX_COMMANDS = 2000
_MAX_MATCHES = 1000

# Programs that run their arguments, with the letters of their options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "nohup", "setsid", "chrt", "taskset"), ""),
    "caffeinate": "tw",
    "doas": "uC",
    "env": "uC",
    "exec": "a",
    "flock": "wE",
    "ionice": "cnp",
    "nice": "n",
    "npx": "p",
    "parallel": "ajInNS",
    "stdbuf": "eio",
    "strace": "eopsu",
    "sudo": "CDghpRrTtUu",
    "time": "fo",
    "timeout": "ks",
    "uvx": "p",
    "watch": "n",
    "xargs": "adEIJLnPs",
}
_TAKE_AN_OPERAND_FIRST = ("chrt", "flock", "taskset", "timeout")
_RUNNERS = lazy_pattern(
    r"(?:uv|poetry|pipenv|pdm|pipx) run|(?:bundle|npm|pnpm) exec|python[\d.]* -m", re.ASCII
)
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
# After `time` or `!`, the grammar takes a keyword for a program's name.
_KEYWORDS = ("!", "{", "if", "then", "elif", "else", "while", "until", "do", "coproc")
_COMMAND_NODES = ("command", "declaration_command", "unset_command")
_ASSIGNMENT = lazy_pattern(r"\w+=")
_COMPUTED = lazy_pattern(r"[$`*?{})]|\[.*\]")
_TO_ESCAPE = lazy_pattern(r"[^\x01-\x7f]|_(?=U)")
_ESCAPED = lazy_pattern(r"_U([0-9a-f]{6})")
_SUBSTITUTION = lazy_pattern(r"(?<!\\)(?:`((?:\\.|[^`\\])*)`|\$\()", re.S)


class CommandLine(Struct):
    commands: list[list[str]] = field(default_factory=list)
    """The unquoted words of each. `sudo rm x` gives both itself and `rm x`."""
    spellings: list[str] = field(default_factory=list)
    """Each command and pipeline as it was written."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    """The files that redirects read, and those that they write."""
    unknown: str = ""
    """Why it may run a command that is not listed."""

    def folders(self, folder: Path) -> list[Path]:
        """This folder, and each that `cd` enters."""
        folders = [folder]
        for words in self.commands:
            if words[0] in ("cd", "pushd") and len(folders) <= _MAX_NESTING:
                folders += _expanded(words[-1] if words[1:] else "~", folders[-1])[:1]
        return folders

    def paths(self, folder: Path, *, written_only: bool = False) -> list[Path]:
        """Every word that may be a path, from each of the folders."""
        folders, named = self.folders(folder), list(self.outputs)
        if not written_only:
            named += [*self.inputs, *(word for words in self.commands for word in words)]
            # As in --file=notes.txt, and curl's @notes.txt.
            named += [value for word in named for value in re.split("[=@]", word)[1:]]
        found = (_expanded(word, start) for word in dict.fromkeys(named) for start in folders)
        return list(dict.fromkeys(chain.from_iterable(found)))


@lru_cache(maxsize=8)
def parse_command_line(text: str) -> CommandLine:
    line = CommandLine()
    if os.name == "nt":
        # cmd.exe has no grammar to load. In it a backslash separates folders, and escapes nothing.
        line.spellings = [part.strip() for part in re.split(r"[&|()\r\n]", text)]
        text = text.replace("\\", "/")
    if len(text) > _MAX_CHARACTERS:
        line.unknown = f"it is over {_MAX_CHARACTERS:,} characters"
    else:
        _add_script(line, text, 0)
    return line


def program_name(word: str) -> str:
    return word.rpartition("/")[2].removesuffix(".exe")


def _expanded(word: str, folder: Path) -> list[Path]:
    """With ~, variables and wildcards filled in."""
    if not word or "\0" in word or len(word) > 1000:
        return []
    word = os.path.expanduser(os.path.expandvars(replace_surrogates(word)))  # noqa: PTH111
    matches = islice(glob.iglob(word, root_dir=folder), _MAX_MATCHES)  # noqa: PTH207
    return [folder / name for name in [*matches] or [word]]


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _add_script(line: CommandLine, script: str, depth: int) -> None:
    from tree_sitter import Parser

    if depth > _MAX_NESTING or len(line.commands) > _MAX_COMMANDS:
        line.unknown = "it holds too many commands"
        return
    # The grammar joins a line that starts with a backslash, as `\rm` does, to the line before.
    script = re.sub(r"(?<=\n)\\(\w)", r"'\1'", script)
    # It is given only ASCII, because version 0.25 crashes on a high code point after a `{`.
    script = _TO_ESCAPE.sub(lambda match: f"_U{ord(match[0]):06x}", script)
    root = Parser(_bash()).parse(script.encode()).root_node
    if root.has_error:
        line.unknown = "it could not be parsed"
    pending = [root]
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if node.type in (*_COMMAND_NODES, "pipeline", "redirected_statement"):
            line.spellings.append(_source(node))
        if node.type in _COMMAND_NODES:
            _add_command(line, _words(node), _standard_input(node), depth)
        elif node.type == "file_redirect":
            is_output = any(">" in child.type for child in node.children)
            files = line.outputs if is_output else line.inputs
            files += map(_unquoted, node.children_by_field_name("destination")[:1])
        else:
            for inner in _unparsed_substitutions(node):
                _add_script(line, inner, depth + 1)


def _unparsed_substitutions(node: "Node") -> Iterator[str]:
    """The grammar leaves some as text: in a here-document, in `${a:-…}`, or nested in backticks."""
    if node.type not in ("word", "regex", "heredoc_body", "command_substitution"):
        return
    text = _source(node)
    if node.type == "heredoc_body" and node.parent:
        starts = [child for child in node.parent.children if child.type == "heredoc_start"]
        if any(re.search(r"""['"\\]""", _source(start)) for start in starts):
            return  # A quoted delimiter makes the body plain text.
    if node.type == "command_substitution" and not (text.startswith("`") and "\\`" in text):
        return
    escaped = (node.text or b"").decode()
    parsed = {
        child.start_byte - node.start_byte
        for child in node.children
        if child.type in ("command_substitution", "arithmetic_expansion")
    }
    for match in _SUBSTITUTION.finditer(escaped):
        if match[1] is not None:
            yield _unescaped(match[1]).replace("\\`", "`")
        elif match.start() not in parsed:
            rest_of_line = escaped[match.start() :].partition("\n")[0]
            # As an argument, so that its output is not taken for a program's name.
            yield ": " + _unescaped(rest_of_line[: rest_of_line.rfind(")") + 1] or rest_of_line)


def _redirects(command: "Node") -> list["Node"]:
    """The grammar hangs those of the last command on its whole pipeline or list."""
    found, node = command.children_by_field_name("redirect"), command
    while (parent := node.parent) and parent.type in ("pipeline", "list", "redirected_statement"):
        if parent.type == "redirected_statement":
            return found + [child for child in parent.named_children if child != node]
        if node.end_byte != parent.end_byte:
            break
        node = parent
    return found


def _words(command: "Node") -> list[str]:
    nodes = [child for child in command.children if not child.type.endswith("_redirect")]
    if command.type == "command":
        nodes = list(dropwhile(lambda node: node.type == "variable_assignment", nodes))
    for redirect in _redirects(command):  # In `rm 2>log x`, the grammar gives x to the redirect.
        nodes += redirect.children_by_field_name("destination")[1:]
    words, source = [_unquoted(node) for node in nodes[:1]], command.text or b""
    for before, node in pairwise(nodes):
        gap = source[before.end_byte - command.start_byte : node.start_byte - command.start_byte]
        words.append((words.pop() if gap == b"\\\n" else "") + _unquoted(node))
    return words


def _standard_input(command: "Node") -> str | None:
    """The text of a here-document or here-string, or nothing for a file. None for a pipe."""
    for redirect in _redirects(command):
        if redirect.type == "herestring_redirect":
            return _unquoted(redirect.named_children[-1])
        if redirect.type == "heredoc_redirect":
            return "".join(_source(n) for n in redirect.children if n.type == "heredoc_body")
        if redirect.children and redirect.children[0].type == "<":
            return ""
    return None


def _source(node: "Node") -> str:
    return _unescaped((node.text or b"").decode())


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)


def _unquoted(node: "Node") -> str:
    """Variables and substitutions stay as they are written."""
    text = _source(node)
    if node.type in ("command_name", "concatenation"):
        return "".join(map(_unquoted, node.children))
    if node.type == "ansi_c_string":
        return text[2:-1].encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        return re.sub(r'\\([$`"\\])|\\\n', r"\1", text[1:-1])
    return re.sub(r"\\(.)", r"\1", text) if node.type == "word" else text


def _add_command(line: CommandLine, words: list[str], stdin: str | None, depth: int) -> None:
    words = list(dropwhile(lambda word: word in _KEYWORDS or _ASSIGNMENT.match(word), words))
    if not words or words == ["}"]:
        return
    if depth > _MAX_NESTING or len(line.commands) > _MAX_COMMANDS:
        line.unknown = "it holds too many commands"
        return
    line.commands.append(words)
    name, arguments = program_name(words[0]), words[1:]
    if _COMPUTED.search(name):
        line.unknown = "the name of a program is worked out only as it runs"
    for inner in _wrapped_commands(name, arguments):
        _add_command(line, inner, stdin, depth + 1)
    if (script := _script(name, arguments)) is not None:
        _add_script(line, script, depth + 1)
    elif name in (*_SHELLS, "source", "."):
        operands = _after_options(arguments, "oO")
        if operands and "-s" not in arguments and not operands[0].startswith(("<(", "/dev/")):
            _add_command(line, operands, stdin, depth + 1)
        elif stdin is not None:
            _add_script(line, stdin, depth + 1)
        elif not {"--version", "--help"}.intersection(arguments):
            line.unknown = "a shell runs the output of another command"


def _wrapped_commands(name: str, arguments: list[str]) -> Iterator[list[str]]:
    if name == "find":
        for at in (at for at, word in enumerate(arguments) if word in _FIND_ACTIONS):
            yield list(takewhile(lambda word: word not in (";", "+"), arguments[at + 1 :]))
        return
    if arguments and _RUNNERS.fullmatch(f"{name} {arguments[0]}"):
        arguments = arguments[1:]
    elif name not in _WRAPPERS or (name == "command" and arguments[:1] in (["-v"], ["-V"])):
        return
    skipped = name in _TAKE_AN_OPERAND_FIRST
    while operands := _after_options(arguments, _WRAPPERS.get(name, "")):
        yield operands[skipped:]
        # Whether a long option takes a value is not known, so both readings are given.
        options = arguments[: -len(operands)]
        if not options or not re.fullmatch(r"--[\w-]+", options[-1]):
            return
        arguments = operands[1:]


def _script(name: str, arguments: list[str]) -> str | None:
    """Shell code that the program is given as an argument."""
    if name == "eval":
        return " ".join(arguments)
    if name == "trap":
        return "".join(_after_options(arguments, "")[:1])
    if name == "watch":
        return " ".join(_after_options(arguments, _WRAPPERS[name]))
    if name == "alias":
        return "\n".join(word.partition("=")[2] for word in arguments)
    if name == "env" and "-S" in arguments:
        return " ".join(arguments[arguments.index("-S") + 1 :])
    if name in (*_SHELLS, "su", "flock"):
        for at, word in enumerate(arguments):
            if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*|--command", word):
                return "".join(_after_options(arguments[at + 1 :], "oO")[:1])
    return None


def _after_options(arguments: list[str], with_value: str) -> list[str]:
    at = 0
    while at < len(arguments) and (word := arguments[at]).startswith("-"):
        # In a group such as -0n, the value follows only if its letter is the last.
        letters = "".join(dropwhile(lambda letter: letter not in with_value, word))
        at += 2 if len(letters) == 1 and not word.startswith("--") else 1
    return arguments[at:]
