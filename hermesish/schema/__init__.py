"""The types of what is stored and returned: log events, journal entries and results."""
