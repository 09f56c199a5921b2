"""A local-first terminal assistant that does not forget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hermesish.version import __version__ as __version__

if TYPE_CHECKING:
    from hermesish.agent import Agent
    from hermesish.errors import HermesishError
    from hermesish.schema.results import Hit, Memory, Tags
    from hermesish.workspace import Workspace

__all__ = ["Agent", "HermesishError", "Hit", "Memory", "Tags", "Workspace"]

_MODULES = {
    "Agent": "agent",
    "HermesishError": "errors",
    "Hit": "schema.results",
    "Memory": "schema.results",
    "Tags": "schema.results",
    "Workspace": "workspace",
}


def __getattr__(name: str) -> Any:
    # On demand, so that a search does not pay for importing the agent.
    if name in _MODULES:
        return getattr(import_module(f"hermesish.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'hermesish' has no attribute {name!r}")
