"""The operating system's sandbox, in which commands run unasked."""
