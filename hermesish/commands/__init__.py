"""Slash commands, for every front end."""
