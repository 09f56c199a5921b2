"""The `hermesish` command. Modules here import lazily, so that each command starts quickly."""

import io
import os
import sys

from hermesish.errors import HermesishError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")

    from hermesish.cli.app import app
    from hermesish.cli.output import warn

    try:
        app(prog_name="hermesish")
    except HermesishError as error:
        warn(str(error))
        sys.exit(error.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(1)
