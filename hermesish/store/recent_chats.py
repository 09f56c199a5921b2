"""The order of this machine's last chats. Times cannot tell it, since a clock may go back."""

from contextlib import suppress
from pathlib import Path

from hermesish.errors import HermesishError
from hermesish.files import replace_file
from hermesish.store.machine import machine_id

_MAX_CHATS = 10


def read(root: Path) -> list[str]:
    """Session ids, the last used first. Some may have been deleted since."""
    with suppress(OSError):
        return _path(root).read_text("utf-8", "replace").splitlines()
    return []


def put_first(root: Path, session: str) -> None:
    if (ids := read(root))[:1] != [session]:
        ids = list(dict.fromkeys([session, *ids]))[:_MAX_CHATS]
        with suppress(HermesishError):  # The message is logged, so its turn must not fail.
            replace_file(_path(root), "".join(f"{id}\n" for id in ids).encode(errors="replace"))


def _path(root: Path) -> Path:
    return root / ".history" / "recent" / f"{machine_id()}.txt"
