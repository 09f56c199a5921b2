"""The parts of the chat window."""
