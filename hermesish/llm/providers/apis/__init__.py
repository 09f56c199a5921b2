"""The common providers' own APIs, called without litellm, whose import takes seconds.

Each module writes a request in its provider's form, and turns the streamed events into the chunks
of a chat completion. A test compares each request with the one that litellm sends.
"""
