"""Long-term memory: what is kept, and how it changes."""
