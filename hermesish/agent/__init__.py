"""The conversation: turns, background compression and slash commands."""

from hermesish.agent.agent import Agent

__all__ = ["Agent"]
