"""Tool patterns, which decide what a rule allows or forbids."""
