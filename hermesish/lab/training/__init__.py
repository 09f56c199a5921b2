"""Fits the ranker's weights and the emotion classifier."""
