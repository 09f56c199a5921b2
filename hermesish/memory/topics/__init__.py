"""Long-term memory as pages of Markdown, which are kept in step with the journal."""
