"""One MCP gateway that stands in for all your servers.

The names in `__all__` are the library. Every submodule is internal and may change.
"""

from typing import TYPE_CHECKING

from toolsift.errors import ToolsiftError
from toolsift.version import __version__

if TYPE_CHECKING:
    from toolsift.library import Hit, ToolIndex

__all__ = ["Hit", "ToolIndex", "ToolsiftError", "__version__"]


def __getattr__(name: str) -> object:
    """The library loads numpy, so it waits until it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'toolsift' has no attribute {name!r}")
    from toolsift import library

    return getattr(library, name)
