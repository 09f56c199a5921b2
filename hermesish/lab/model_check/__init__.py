"""`lab model`: short jobs of an assistant, each checked by code."""
