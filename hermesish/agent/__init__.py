"""The chat agent: a session, and the turns that run in it."""

from hermesish.agent.agent import Agent

__all__ = ["Agent"]
