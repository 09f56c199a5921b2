"""The `hermesish` command. Modules here import lazily, so that each command starts quickly."""

import atexit
import gc
import io
import os
import re
import sys
from contextlib import suppress
from itertools import pairwise

from hermesish.errors import HermesishError

_OPTIONS_WITH_VALUE = re.compile(r"-[pwmr]|--(prompt|workspace|model|resume|preset|mode)")
_HELP = re.compile(r"--help|-\w*h\w*")
_EXCLUDED_WORD = re.compile(r"-(?:[^\W\d_][^\W\d].*|[^\x00-\x7f])")


def main() -> None:
    # Start-up allocates many objects and frees few, so garbage collection only wastes time.
    gc.set_threshold(400_000, 20, 20)
    # Stop httpx from importing its optional command line, which loads Rich and Pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    status: list[int] = []
    atexit.register(_exit_without_cleanup, status)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    arguments = sys.argv[1:]
    command = _find_command(arguments)
    if command == "hook":
        status.append(_run_hook(arguments))
    else:
        status.append(_run(_escape_excluded_words(arguments) if command == "search" else arguments))
    sys.exit(status[0])


def _run(arguments: list[str]) -> int:
    from hermesish.cli.app import COMMANDS, build_app
    from hermesish.cli.output import warn

    command = _find_command(arguments)
    lists_commands = "_HERMESISH_COMPLETE" in os.environ or any(map(_HELP.fullmatch, arguments))
    if lists_commands or command not in ("", *COMMANDS):
        app = build_app()
    else:
        app = build_app([command] if command else [])
    try:
        app(arguments, prog_name="hermesish")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(bool(stop.code))
    except HermesishError as error:
        warn(str(error))
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        return 1
    return 0


def _run_hook(arguments: list[str]) -> int:
    """Any other status would show as an error in Claude Code, and 2 would block the prompt."""
    try:
        if arguments == ["hook"]:
            from hermesish.cli.hook_entry import answer_hook

            answer_hook(None)
        else:
            _run(arguments)
    except Exception as error:
        print(f"hermesish: the hook failed: {error}", file=sys.stderr)
    return 0


def _exit_without_cleanup(status: list[int]) -> None:
    """The last exit handler. Freeing a tokenizer's vocabulary would take longer than a search."""
    if status:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()
        os._exit(status[0])


def _find_command(arguments: list[str]) -> str:
    for previous, argument in pairwise(["", *arguments]):
        if not argument.startswith("-") and not _OPTIONS_WITH_VALUE.fullmatch(previous):
            return argument
    return ""


def _escape_excluded_words(arguments: list[str]) -> list[str]:
    """After `search`, -word is part of the query. A leading space hides it from the parser."""
    start = arguments.index("search")
    query = [f" {word}" if _EXCLUDED_WORD.fullmatch(word) else word for word in arguments[start:]]
    return arguments[:start] + query
