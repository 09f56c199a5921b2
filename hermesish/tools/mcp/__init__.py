"""The MCP client, which adds other programs' tools."""
