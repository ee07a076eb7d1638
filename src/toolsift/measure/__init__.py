"""Measure search and cost on a user's own tools."""
