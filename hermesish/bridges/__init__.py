"""Ways in and out of a workspace for other programs and their files."""
