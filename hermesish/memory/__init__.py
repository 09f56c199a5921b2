"""Long-term memory: what is stored, and how it changes."""
