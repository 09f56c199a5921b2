"""The user's own folders of Markdown, which are searched and recalled, and never written."""
