"""An example server: text files in one folder."""

from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from toolsift.demo.example import DESTROYS, READS, data_folder

files = MCPServer("files", log_level="ERROR")

Name = Annotated[str, Field(description="A path inside the shared folder, such as reports/may.txt")]


def inside(name: str) -> Path:
    path = (data_folder("files") / name).resolve()
    if not path.is_relative_to(data_folder("files")):
        raise ToolError("That path is outside the shared folder.")
    return path


def existing(name: str) -> Path:
    if not (path := inside(name)).is_file():
        raise ToolError("No such file.")
    return path


@files.tool(annotations=READS)
def list_files() -> list[str]:
    """List every file in the shared folder."""
    return sorted(path.relative_to(inside(".")).as_posix() for path in inside(".").rglob("*") if path.is_file())


@files.tool(annotations=READS)
def read_file(path: Name) -> str:
    """Read a text file."""
    return existing(path).read_text(encoding="utf-8")


@files.tool(annotations=READS)
def grep_files(text: Annotated[str, Field(description="Exact text to look for")]) -> list[str]:
    """Find the lines that contain some text, in all files."""
    return [f"{name}: {line}" for name in list_files() for line in read_file(name).splitlines() if text in line]


@files.tool(annotations=DESTROYS)
def write_file(path: Name, content: Annotated[str, Field(description="The whole new text")]) -> str:
    """Create a text file, or overwrite one."""
    inside(path).parent.mkdir(parents=True, exist_ok=True)
    inside(path).write_text(content, encoding="utf-8")
    return f"Wrote {path}."


@files.tool(annotations=DESTROYS)
def delete_file(path: Name) -> str:
    """Delete a file for good."""
    existing(path).unlink()
    return f"Deleted {path}."


if __name__ == "__main__":
    files.run()
