"""Defaults that the config and the library share."""

MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""The adapter fits this revision's weights and no others."""
SEMANTIC_WEIGHT = 0.7
