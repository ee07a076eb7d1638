"""One MCP gateway that stands in for all your servers.

The names in `__all__` are the library. Every submodule is internal and may change.
"""

import importlib
from typing import TYPE_CHECKING

from toolsift.errors import ToolsiftError
from toolsift.version import __version__

if TYPE_CHECKING:
    from toolsift.library import Hit, ToolIndex
    from toolsift.toolbox.results import Result
    from toolsift.toolbox.toolbox import Toolbox

__all__ = ["Hit", "Result", "ToolIndex", "Toolbox", "ToolsiftError", "__version__"]
_MODULES = {"Hit": "library", "ToolIndex": "library", "Result": "toolbox.results", "Toolbox": "toolbox.toolbox"}


def __getattr__(name: str) -> object:
    """`ToolIndex` loads numpy and `Toolbox` the whole gateway, so each waits until it is asked for."""
    if name not in _MODULES:
        raise AttributeError(f"module 'toolsift' has no attribute {name!r}")
    return getattr(importlib.import_module(f"toolsift.{_MODULES[name]}"), name)
