"""What the example servers share. Each is run as `python -m toolsift.demo.NAME FOLDER`, and keeps its data there."""

import sys
from pathlib import Path

from mcp_types import ToolAnnotations

READS = ToolAnnotations(read_only_hint=True)
WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=False)
DESTROYS = ToolAnnotations(read_only_hint=False, destructive_hint=True)


def data_folder(name: str) -> Path:
    folder = Path(sys.argv[1]).resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
