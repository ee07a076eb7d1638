"""Defaults that the config and the library share."""

MODEL = "Xenova/all-MiniLM-L6-v2"
SEMANTIC_WEIGHT = 0.7
