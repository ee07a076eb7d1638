"""What the six tools do. Their definitions are in `view/meta_tools.py`, since the first list must not wait for this."""
