"""The models and MCP connections that the agents of one workspace share."""

import asyncio
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from msgspec import Struct, field

from hermesish.config import ModelSettings
from hermesish.config.schema import McpSettings
from hermesish.llm.connect import connect
from hermesish.llm.types import Confirm, Model, ModelInfo, Reply, Reporter, Request
from hermesish.tools.mcp.client import McpServers


class _Closable(Protocol):
    async def close(self) -> None: ...


Resource = TypeVar("Resource", bound=_Closable)
Warn = Callable[[str], None]

# A shared model asks about a download through the agent that is waiting for it.
_confirm_download: ContextVar[Confirm] = ContextVar("confirm_download")


class _Shared(Struct, Generic[Resource]):
    """A resource that stays open until its last user releases it."""

    resource: Resource
    users: set[object] = field(default_factory=set)

    async def release(self, user: object) -> None:
        if user in self.users:
            self.users.remove(user)
            if not self.users:
                await self.resource.close()


class _ModelHandle:
    """One agent's use of a shared model."""

    def __init__(self, shared: _Shared[Model], confirm: Confirm) -> None:
        self._shared = shared
        self._confirm = confirm
        shared.users.add(self)

    async def prepare(self, report: Reporter) -> ModelInfo:
        self._shared.users.add(self)  # A closed model starts again when it is next used.
        _confirm_download.set(self._confirm)
        return await self._shared.resource.prepare(report)

    async def complete(self, request: Request, report: Reporter) -> Reply:
        _confirm_download.set(self._confirm)
        return await self._shared.resource.complete(request, report)

    async def close(self) -> None:
        await self._shared.release(self)


class Runtime:
    """Agents with equal model or MCP settings use one connection, or one local server."""

    _open: ClassVar["WeakValueDictionary[tuple[Path, object], Runtime]"] = WeakValueDictionary()

    def __init__(self) -> None:
        self._models: dict[ModelSettings, _Shared[Model]] = {}
        self._mcp: dict[str, _Shared[McpServers]] = {}

    @classmethod
    def for_workspace(cls, path: Path) -> "Runtime":
        """Connections belong to an event loop, so only agents in the same loop share them."""
        try:
            return cls._open.setdefault((path, asyncio.get_running_loop()), cls())
        except RuntimeError:
            return cls()

    def open_model(self, settings: ModelSettings, confirm: Confirm) -> Model:
        """Closing the result stops the model only if no other agent uses it."""
        shared = self._models.get(settings)
        if shared is None or not shared.users:
            model = connect(settings, lambda question: _confirm_download.get()(question))
            shared = self._models[settings] = _Shared(model)
        return _ModelHandle(shared, confirm)

    def open_mcp(self, servers: Mapping[str, McpSettings], warn: Warn) -> McpServers:
        """Each user gets the servers' warnings, and is identified by its `warn`."""
        key = repr(sorted(servers.items()))

        def warn_all(text: str) -> None:
            for user in self._mcp[key].users:
                if callable(user):
                    user(text)

        if key not in self._mcp or not self._mcp[key].users:
            self._mcp[key] = _Shared(McpServers(servers, warn_all))
        self._mcp[key].users.add(warn)
        return self._mcp[key].resource

    async def close_mcp(self, warn: Warn) -> None:
        for shared in list(self._mcp.values()):
            await shared.release(warn)
