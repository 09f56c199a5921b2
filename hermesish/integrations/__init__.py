"""Ways for other programs to reach a workspace: the MCP server, the hook and backups."""
