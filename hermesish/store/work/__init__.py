"""What the assistant did in a session, read from its log with no model."""
