"""The `hermesish` command. Modules here import lazily, so that each command starts quickly."""

import io
import os
import re
import sys

from hermesish.errors import HermesishError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")

    if not _is_a_hook(sys.argv[1:]):
        _run()
        return
    # Any other status would show as an error in Claude Code, and 2 would block the user's prompt.
    try:
        _run()
    except SystemExit:
        pass
    except Exception as error:
        print(f"hermesish: the hook failed: {error!r}", file=sys.stderr)


def _is_a_hook(arguments: list[str]) -> bool:
    takes_a_value = (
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
    pairs = zip(["", *arguments], arguments, strict=False)
    return (
        next((it for before, it in pairs if it[:1] != "-" and before not in takes_a_value), "")
        == "hook"
    )


def _run() -> None:
    from hermesish.cli.app import app
    from hermesish.cli.output import warn

    try:
        app(_minus_words_kept(sys.argv[1:]), prog_name="hermesish")
    except HermesishError as error:
        warn(str(error))
        sys.exit(error.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(1)


def _minus_words_kept(arguments: list[str]) -> list[str]:
    """After `search`, -word is part of the query and not a bundle of options."""
    if "search" not in arguments[:4]:
        return arguments
    start = arguments.index("search")
    word = re.compile(r"-(?:[^\W\d_][^\W\d].*|[^\x00-\x7f])")
    return [
        f" {it}" if at > start and word.fullmatch(it) else it for at, it in enumerate(arguments)
    ]
