"""Copies of the files that a turn changes, for /diff and /undo files."""
