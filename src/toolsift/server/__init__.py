"""toolsift as an MCP server."""
