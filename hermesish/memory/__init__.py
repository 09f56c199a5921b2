"""Finding the past again, with no chat model."""
