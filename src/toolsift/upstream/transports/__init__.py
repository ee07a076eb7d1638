"""How messages reach an MCP server: over the pipes of a child process, or over HTTP."""
