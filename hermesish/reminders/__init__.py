"""REMINDERS.md: what is to come up later, and its delivery."""
