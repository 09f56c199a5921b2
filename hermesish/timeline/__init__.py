"""What was said in a period, session by session, with no model."""
