"""Tools, slash commands, importers and compression strategies that other packages add.

A package names a function under the entry-point group `hermesish`, which is called with a
`Registry`. Imports are lazy here, so that a start without plugins only lists the entry points.
"""

import inspect
import re
import sys
from collections.abc import AsyncIterable, Callable, Container, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial, wraps
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from msgspec import Struct

from hermesish.errors import HermesishError, UsageError
from hermesish.text import lazy_pattern, mask_secrets, one_line
from hermesish.threads import in_daemon_thread

Function = Callable[..., Any]

_VALID_NAME = lazy_pattern(r"(?!mcp_)[A-Za-z][\w-]{0,63}", re.ASCII)


class Plugin(Struct, frozen=True):
    name: str
    added: tuple[str, ...] = ()
    problem: str = ""


class Registry:
    """Each method is a decorator. The name defaults to the function's own."""

    def __init__(self, plugin: str) -> None:
        self._plugin = plugin
        self._added: dict[str, Callable[[], object]] = {}
        """Each addition's description, and the call that removes it again."""

    def tool(self, name: str | Function | None = None, *, ask: bool = True) -> Function:
        """A function with annotated parameters, which the model can call."""
        from hermesish.tools.function_tool import function_tool
        from hermesish.tools.registry import TOOLS

        return self._decorator("tool", name, TOOLS, partial(function_tool, ask=ask))

    def command(self, name: str | Function | None = None) -> Function:
        """`function(argument)` returns the text that /NAME shows."""
        from hermesish.commands.definition import function_command
        from hermesish.commands.dispatch import ALIASES, COMMANDS

        return self._decorator("command", name, COMMANDS, function_command, ("argument",), ALIASES)

    def importer(self, name: str | Function | None = None) -> Function:
        """`function(path)` yields messages, as dicts with the keys of a chat file."""
        from hermesish.importers import IMPORTERS
        from hermesish.importers.chat_file import function_importer

        return self._decorator("importer", name, IMPORTERS, function_importer, ("path",))

    def strategy(self, name: str | Function | None = None) -> Function:
        """`function(messages, previous, max_tokens)` returns the new summary."""
        from hermesish.context.compression.strategies import STRATEGIES, FunctionStrategy

        parameters = ("messages", "previous", "max_tokens")
        return self._decorator("strategy", name, STRATEGIES, FunctionStrategy, parameters)

    def _decorator(
        self,
        kind: str,
        name: str | Function | None,
        table: dict[str, Any],
        adapt: Callable[[str, Function], object],
        parameters: tuple[str, ...] = (),
        reserved: Container[str] = (),
    ) -> Function:
        def add(function: Function) -> Function:
            key = name if isinstance(name, str) else function.__name__
            key = key if kind == "tool" else key.lower()  # The user's input is lower-cased.
            if not _VALID_NAME.fullmatch(key):
                raise UsageError(f"the {kind} name “{key}” is not allowed")
            if key in table or key in reserved:
                raise UsageError(f"the {kind} {key} exists already")
            signature = inspect.signature(function)
            try:
                (signature.bind if parameters else signature.bind_partial)(*parameters)
            except TypeError:
                raise UsageError(f"the {kind} {key} must take ({', '.join(parameters)})") from None
            failure = f"The {kind} {key} of the plugin {self._plugin} failed"
            table[key] = adapt(key, _as_async(function, failure))
            self._added[f"{kind} {key}"] = partial(table.pop, key)
            return function

        return add(name) if callable(name) else add


@cache
def load() -> list[Plugin]:
    """Register every installed plugin, in order of name, once per process."""
    return [_load(entry) for entry in sorted(entry_points(group="hermesish"), key=lambda e: e.name)]


def problems() -> list[str]:
    """Load the plugins, and say why any was skipped."""
    return [plugin.problem for plugin in load() if plugin.problem]


def _load(entry: EntryPoint) -> Plugin:
    registry = Registry(entry.name)
    try:
        # Standard output may be JSON that another program reads.
        with _reporting(f"The plugin {entry.name} was skipped"), redirect_stdout(sys.stderr):
            if inspect.iscoroutinefunction(register := entry.load()):
                raise UsageError(f"{entry.value} must not be async")
            register(registry)
    except HermesishError as error:
        for remove in registry._added.values():
            remove()
        return Plugin(entry.name, problem=str(error))
    return Plugin(entry.name, tuple(registry._added))


def _as_async(function: Function, failure: str) -> Function:
    """Runs off the event loop, collects a generator into a list, and raises only our errors."""

    def call_blocking(*args: Any, **kwargs: Any) -> Any:
        with _reporting(failure):
            result = function(*args, **kwargs)
            return list(result) if isinstance(result, Iterator) else result

    @wraps(function)
    async def call(*args: Any, **kwargs: Any) -> Any:
        result = await in_daemon_thread(partial(call_blocking, *args, **kwargs))
        with _reporting(failure):
            if isinstance(result, AsyncIterable):
                return [item async for item in result]
            return await result if inspect.isawaitable(result) else result

    return call


@contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, HermesishError) else f"{type(error).__name__}: {error}"
        text = one_line(mask_secrets(str(cause)), 500).rstrip(".: ")
        raise HermesishError(f"{failure}: {text}.") from error
