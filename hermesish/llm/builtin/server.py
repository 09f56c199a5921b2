"""Starting llama.cpp's server, and saying why when it will not start."""

import re
import secrets
import signal
from typing import TYPE_CHECKING

from msgspec import Struct

from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import CatalogEntry, require_runtime
from hermesish.llm.builtin.child import Child, start_child
from hermesish.llm.builtin.download import Unavailable
from hermesish.llm.http_client import new_client
from hermesish.text import one_line

if TYPE_CHECKING:
    import httpx


class Server(Struct, frozen=True):
    child: Child
    address: str
    key: str
    http: "httpx.AsyncClient"

    async def stop(self) -> None:
        await self.http.aclose()
        await self.child.stop()


async def start_server(entry: CatalogEntry, window: int) -> Server:
    require_runtime(entry.name)
    key = secrets.token_urlsafe(24)
    task = {"name": entry.name, "window": window, "key": key}
    child = await start_child("serve", task)
    try:
        if message := await child.receive():
            return Server(child, message["address"], key, new_client(message["address"], key))
        raise startup_error(entry, child.process.returncode, child.log_tail())
    except BaseException:
        await child.stop()
        raise


def startup_error(entry: CatalogEntry, exit_code: int | None, log: str) -> HermesishError:
    killed_by_the_system = exit_code == -9
    if killed_by_the_system or re.search("failed to allocate|out of memory|bad_alloc", log, re.I):
        return Unavailable("memory ran out while it loaded")
    if "libgomp" in log:
        advice = (
            "llama.cpp needs OpenMP. Install it: `apt install libgomp1` or `dnf install libgomp`."
        )
    elif exit_code == -signal.SIGILL:
        advice = "llama.cpp needs a processor with AVX2. Choose another model with /model or -m."
    else:
        advice = f"If {entry.path} is damaged, delete it. It said: {one_line(log[-200:], 200)}"
    return HermesishError(f"{entry.name} could not start. {advice}")
