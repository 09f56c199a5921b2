"""Importing other programs' conversations, with one module for each source."""
