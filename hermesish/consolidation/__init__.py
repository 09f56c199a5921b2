"""Background work on finished turns: memory extraction, note review and skill writing."""
