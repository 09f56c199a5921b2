"""Which machine this is, so that a synced workspace has one writer for each file."""

import hashlib
import os
import platform
import secrets
from contextlib import suppress

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.files import replace_file


def machine_id() -> str:
    return machine_ids()[0]


def machine_ids() -> list[str]:
    """Host names are often alike, and homes are sometimes synced whole, so it takes both.

    Until there is a home to keep a random id in, its path is used.
    """
    path, salts = paths.home() / "machine-id", [os.fsencode(paths.home())]
    with suppress(OSError, HermesishError):
        if paths.home().is_dir() and not path.exists():
            replace_file(path, secrets.token_hex(8).encode(), only_if=lambda: not path.exists())
        salts.insert(0, path.read_bytes())
    # The first label only: on a laptop, the rest changes with the network.
    host = platform.node().partition(".")[0].encode()
    return [hashlib.sha256(host + salt).hexdigest()[:8] for salt in salts]
