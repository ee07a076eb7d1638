"""Scripts and workflows: they run in a sandbox, and each of their calls comes back through the one call path."""
