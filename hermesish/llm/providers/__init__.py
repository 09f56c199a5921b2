"""Clients for hosted providers and model servers, and what differs between them."""
