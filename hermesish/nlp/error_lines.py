"""Finds the error messages in a command's output, in a form that is the same when they recur."""

import re
from typing import NamedTuple

from hermesish.text import lazy_pattern, mask_secrets

_ESCAPE_SEQUENCE = lazy_pattern(r"\x1b\[[0-9;?]*[A-Za-z]")
_MAX_ERRORS = 20
_MAX_LINE_CHARACTERS = 400
_END_CHARACTERS = 20_000

# The forms in which compilers, interpreters and test runners report, whatever the exit status.
_REPORT = lazy_pattern(
    r"(?:^|[:\]-]\s+|^E\s+|^npm )(?i:fatal error|error|fatal|panic)"
    r"(?: [A-Z]+\d+|\[\w+\])?(?::| code| {2})"
    r"|^(?:E\s+|Uncaught |Caused by: |Exception in thread \S+ )?[\w.]*(?:Error|Exception)"
    r"(?: \[\w+\])?(?::|$)"
    r"|^(?:--- )?(?:FAIL|FAILED|ERROR)[: ]|^not ok \d|panicked at|command not found"
)
# These count only in the output of a command that failed.
_COMPLAINT = lazy_pattern(
    r"\b(?:errors?|fail(?:ed|ure)|cannot|can't|could not|couldn't|unable|not found|no such|denied"
    r"|refused|invalid|missing|undefined|unknown|timed out|not set|already)\b"
    r"|エラー|失敗|ありません|できません|見つかりません",
    re.I,
)
# These only say that something above failed.
_SUMMARY = lazy_pattern(
    r"(?:^|[=,:] +|Found |due to )[1-9]\d* (?:errors?|failed|failures?|previous errors?)"
    r"(?:$|[,.;]| in | generated)|due to previous errors?"
    r"|^make\S*: \*\*\* \[|^npm (?:error|ERR!) (?:code \d|path|command|location|workspace"
    r"|Lifecycle|A complete log)"
)
_SOURCE_OR_WARNING = lazy_pattern(
    r'^(?:raise |throw |except |at |File "|Traceback|During handling|[>|]|\d+ +\|)'
    r"|(?:^|: |^npm )\w*(?i:warn(?:ing)?)[: ]"
)
_PATH = lazy_pattern(
    r"(?<![\w@/\\.~:-])(?:(?:[A-Za-z]:|~)?[\w.-]*(?:[/\\][\w.@+-]+)+/?"
    r"|[\w-]+(?:\.[\w-]+)*\."
    r"(?:py|[jt]sx?|rs|go|c|h|cpp|java|rb|sh|json|toml|ya?ml|txt|csv|log|db)\b)"
)
_MODULE = lazy_pattern(r"""(?i:module(?: named)?|package|resolve) ['"]([\w@][\w@./-]*)['"]""")
_DATE_NAME = lazy_pattern(
    r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b"
)
# A number, a time or a hexadecimal id. The digits of a name or a code, as in TS2345, stay.
_NUMBER = lazy_pattern(
    r"(?<![A-Za-z0-9_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{7,}\b"
    r"|0x[0-9a-fA-F]+|\d[\dTZ]*)"
)
_WORD = lazy_pattern(r"[^\W\d]\w*")
# A message made of these alone could have any cause.
_GENERIC_WORDS = frozenset(
    """error errors fatal fail failed failure exception assert assertion assertionerror e exit
    status code with command true false none is not to be no such file or directory
    filenotfounderror
    errno enoent open permission denied permissionerror found cannot can t bash sh bin line test
    tests build aborted killed segmentation fault core dumped syntaxerror invalid syntax s ms
    python python3 エラー 失敗""".split()  # noqa: SIM905
)


class ErrorLine(NamedTuple):
    text: str
    signature: str
    """Its words, without numbers, times and paths."""
    is_generic: bool
    """The words alone do not tell one cause from another, so the signature keeps file names."""


def find_errors(output: str, *, failed: bool) -> list[ErrorLine]:
    """Each different error, in order. Without `failed`, only what is plainly a report of one."""
    lines = [line for line in _lines(output) if not _says_no_cause(line[:_MAX_LINE_CHARACTERS])]
    found = [line for line in lines if _REPORT.search(line[:_MAX_LINE_CHARACTERS])]
    if failed and not found:
        complaints = [line for line in lines if _COMPLAINT.search(line[:_MAX_LINE_CHARACTERS])]
        found = complaints or lines[-1:] or _lines(output)[-1:]
    errors: dict[str, ErrorLine] = {}
    for error in map(_parse, found[: 10 * _MAX_ERRORS]):
        errors.setdefault(error.signature, error)
    specific = [error for error in errors.values() if not error.is_generic]
    return (specific or list(errors.values()))[:_MAX_ERRORS]


def reports_failure(output: str) -> bool:
    """Whether it sums up a failure, whose cause a pipe into `tail` may have cut off."""
    return any(_SUMMARY.search(line[:_MAX_LINE_CHARACTERS]) for line in _lines(output))


def _lines(output: str) -> list[str]:
    if len(output) > 2 * _END_CHARACTERS:
        output = f"{output[:_END_CHARACTERS]}\n{output[-_END_CHARACTERS:]}"
    return list(filter(None, map(str.strip, _ESCAPE_SEQUENCE.sub("", output).splitlines())))


def _says_no_cause(line: str) -> bool:
    return bool(_SUMMARY.search(line) or _SOURCE_OR_WARNING.search(line))


def file_names(error: str) -> list[str]:
    return [name for path in _PATH.findall(error) if "." in (name := _file_name(path))]


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _parse(line: str) -> ErrorLine:
    text = mask_secrets(line)[:_MAX_LINE_CHARACTERS]
    # pytest starts the lines of an error with an E.
    named = " ".join(_MODULE.findall(text))
    words = _words(f"{_PATH.sub(' ', text.removeprefix('E  '))} {named}")
    is_generic = _GENERIC_WORDS.issuperset(words)
    if is_generic:
        words = _words(_PATH.sub(lambda path: _file_name(path[0]), text))
    return ErrorLine(text, " ".join(words), is_generic)


def _words(text: str) -> list[str]:
    return _WORD.findall(_NUMBER.sub(" ", _DATE_NAME.sub(" ", text)).lower())
