"""One MCP gateway that stands in for all your servers.

The names in `__all__` are the library. Every submodule is internal and may change.
"""

from toolsift.errors import ToolsiftError

__version__ = "0.1.0"
__all__ = ["ToolsiftError", "__version__"]
