"""The user's servers: their processes, their connections and their life cycle.

`upstream.Upstream` is the way in. It imports the MCP SDK only once a server has to start.
"""
