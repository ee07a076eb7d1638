"""MCP servers as upstreams. `upstream.McpUpstream` is the way in, and imports the SDK only when one has to start."""
