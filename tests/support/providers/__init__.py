"""Loopback stand-ins that enforce each provider's documented rules, with scripted replies.

They show that requests have the right form, and nothing about a model's quality.
"""
