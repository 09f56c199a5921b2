"""From a session log to a request, and keeping that request small."""
