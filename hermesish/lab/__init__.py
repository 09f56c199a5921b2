"""Experiments, run through the real agent in scratch workspaces."""
