"""Shortening a conversation so that it fits the context window."""
