"""One call of the hook. It needs no argument parser, whose import would delay every prompt."""

import json
import sys

from hermesish.cli.output import print_json, warn
from hermesish.errors import UsageError
from hermesish.files import decode
from hermesish.integrations.hook import handle_event
from hermesish.workspace import Workspace

_MAX_INPUT_BYTES = 50_000_000


def answer_hook(workspace: str | None) -> None:
    try:
        data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_INPUT_BYTES)
        payload = dict(json.loads(decode(data).text))
    except (ValueError, TypeError, RecursionError):
        raise UsageError("The hook takes a JSON object on standard input.") from None
    with Workspace.open(workspace, on_warning=warn) as opened:
        opened.embeddings.fast_start = True
        if output := handle_event(opened, payload):
            print_json(output)
