"""The text by which a tool is embedded, and the key under which its vector is kept."""

import hashlib

from toolsift.catalog.tool import Tool
from toolsift.search.words import split_identifier


def passage(tool: Tool) -> str:
    return f"{tool.server} {split_identifier(tool.name)}: {tool.description}"


def vector_key(model: str, tool: Tool) -> str:
    """A hash of content, so that a changed tool is embedded again and no other is."""
    return hashlib.sha256(f"{model}\n{passage(tool)}".encode(errors="replace")).hexdigest()[:32]
