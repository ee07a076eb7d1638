"""The dashboard, and the HTTP plumbing that it shares with the MCP face."""
