"""Runs the command line in this process, and finds the data recorded from the release."""

import atexit
import gc
import io
import json
import os
import runpy
import shutil
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-1a1e717"


@dataclass
class Result:
    exit_code: int
    stdout: str
    stderr: str


def run_cli(*arguments, stdin=""):
    """As `python -m hermesish`, without the cost of starting an interpreter."""
    register, thresholds = atexit.register, gc.get_threshold()

    def register_unless_from_hermesish(function, *values, **named):
        # The program's own exit handler would end pytest with the command's exit code.
        if not (getattr(function, "__module__", None) or "").startswith("hermesish"):
            register(function, *values, **named)
        return function

    exit_code = 0
    with (
        standard_input(stdin),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
        patch.object(sys, "argv", ["hermesish", *map(str, arguments)]),
        patch.object(atexit, "register", register_unless_from_hermesish),
    ):
        try:
            runpy.run_module("hermesish", run_name="__main__")
        except SystemExit as ending:
            exit_code = ending.code or 0
        finally:
            gc.set_threshold(*thresholds)
    return Result(exit_code, stdout.getvalue(), stderr.getvalue())


@contextmanager
def standard_input(text):
    """Line mode reads descriptor 0, so replacing sys.stdin is not enough."""
    original = os.dup(0)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        file.write(text)
        file.seek(0)
        os.dup2(file.fileno(), 0)
        try:
            with patch.object(sys, "stdin", file):
                yield
        finally:
            os.dup2(original, 0)
            os.close(original)


def output_of(*arguments, stdin="", exit_code=0):
    result = run_cli(*arguments, stdin=stdin)
    assert result.exit_code == exit_code, (arguments, result.stderr)
    return result.stdout


def json_of(*arguments, stdin="", exit_code=0):
    return parse_lines(output_of(*arguments, "--json", stdin=stdin, exit_code=exit_code))


def chat(*lines, options=(), exit_code=0):
    """One record for each line that is typed into --plain."""
    return json_of("--plain", *options, stdin="\n".join(lines) + "\n", exit_code=exit_code)


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def stored_lines(folder):
    files = sorted(folder.glob("*.jsonl"))
    return [line for file in files for line in parse_lines(file.read_text(encoding="utf-8"))]


def recorded(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def home_folder():
    return Path(os.environ["HERMESISH_HOME"])


def install_released_workspace():
    """A copy of it becomes the default workspace."""
    folder = shutil.copytree(RELEASE / "workspace", home_folder() / "workspace")
    folder.chmod(0o700)  # Git does not keep a folder's mode, and `doctor` checks it.
    return folder


def flatten(table, prefix=""):
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def restricted_to(expected, actual):
    """`actual` without the keys that were added since `expected` was recorded."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: restricted_to(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(restricted_to, expected, actual))
    return actual
