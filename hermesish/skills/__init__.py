"""Skills: saved instructions for a kind of task."""
