"""Talking to models: providers, servers, built-in models and token counts."""
