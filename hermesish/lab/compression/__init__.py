"""`lab compress`: replays a conversation with different compression settings."""
