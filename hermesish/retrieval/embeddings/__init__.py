"""Embeddings of the indexed text, for retrieval by meaning."""
