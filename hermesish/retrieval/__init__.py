"""Search and unprompted recall, with no chat model."""
