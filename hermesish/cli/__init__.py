"""The `hermesish` command. Modules here import lazily, so that each command starts quickly."""

import atexit
import gc
import io
import os
import re
import sys
from contextlib import suppress

from hermesish.errors import HermesishError

_TAKE_A_VALUE = (
    "-p",
    "--prompt",
    "-w",
    "--workspace",
    "-m",
    "--model",
    "-r",
    "--resume",
    "--preset",
)


def main() -> None:
    # Starting makes many objects and little garbage, so the collector would only cost time.
    gc.set_threshold(100_000, 20, 20)
    # httpx would load its own command line, with Rich and Pygments; it copes when it cannot.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    status: list[int] = []
    atexit.register(_leave_at_once, status)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    arguments = sys.argv[1:]
    command = _command_in(arguments)
    if command == "hook":
        status.append(_run_hook(arguments))
    else:
        status.append(_run(_minus_words_kept(arguments) if command == "search" else arguments))
    sys.exit(status[0])


def _run(arguments: list[str]) -> int:
    from hermesish.cli.app import app
    from hermesish.cli.output import warn

    try:
        app(arguments, prog_name="hermesish")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(bool(ending.code))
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


def _leave_at_once(status: list[int]) -> None:
    """The last exit handler. Freeing a tokenizer's vocabulary would take longer than a search."""
    if status:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()
        os._exit(status[0])


def _command_in(arguments: list[str]) -> str:
    pairs = zip(["", *arguments], arguments, strict=False)
    return next((it for before, it in pairs if it[:1] != "-" and before not in _TAKE_A_VALUE), "")


def _minus_words_kept(arguments: list[str]) -> list[str]:
    """After `search`, -word is part of the query and not a bundle of options."""
    start = arguments.index("search")
    word = re.compile(r"-(?:[^\W\d_][^\W\d].*|[^\x00-\x7f])")
    return [
        f" {it}" if at > start and word.fullmatch(it) else it for at, it in enumerate(arguments)
    ]
