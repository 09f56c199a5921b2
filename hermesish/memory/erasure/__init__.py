"""Erasing a text from every file of a workspace."""
