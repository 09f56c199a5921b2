import json
import sys
from importlib import import_module

from hermesish.schema.events import Message
from tests.support import json_lines, run

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
T = 1_700_000_000


def run_import(*arguments):
    done = run("import", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json_lines(done.stdout)[0]


def stored_texts(workspace):
    events = (
        event for session in workspace.sessions()[::-1] for event in workspace.logs.read(session.id)
    )
    return [event.text for event in events if isinstance(event, Message)]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else "\n".join(map(json.dumps, text)), "utf-8")


def assert_all_counted(report, records):
    assert report["imported"].get("message", 0) + sum(report["skipped"].values()) == records
