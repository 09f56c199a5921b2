"""The user's standing rules in RULES.md, and the tool calls that they forbid."""
