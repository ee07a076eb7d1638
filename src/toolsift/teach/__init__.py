"""Get example requests written for the user's own tools: by a model at an endpoint, or by an agent through files."""
