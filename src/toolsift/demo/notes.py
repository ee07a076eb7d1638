"""An example server: notes, kept in one JSON file."""

import json
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from toolsift.demo.example import DESTROYS, READS, WRITES, data_folder

notes = MCPServer("notes", log_level="ERROR")

Title = Annotated[str, Field(description="The note's title, which is unique")]
Body = Annotated[str, Field(description="Text in Markdown")]


def load() -> dict[str, str]:
    file = data_folder("notes") / "notes.json"
    return dict(json.loads(file.read_bytes())) if file.exists() else {"Suppliers": "Order oolong two weeks ahead."}


def save(book: dict[str, str]) -> None:
    (data_folder("notes") / "notes.json").write_text(json.dumps(book))


@notes.tool(annotations=READS)
async def list_notes() -> list[str]:
    """List the titles of all notes."""
    return list(load())


@notes.tool(annotations=READS)
async def read_note(title: Title) -> str:
    """Read a note's text."""
    if title not in (book := load()):
        raise ToolError("No such note.")
    return book[title]


@notes.tool(annotations=READS)
async def search_notes(words: Annotated[str, Field(description="Text to look for, in any case")]) -> list[str]:
    """Find the notes that mention some words."""
    return [title for title, body in load().items() if words.casefold() in f"{title}\n{body}".casefold()]


@notes.tool(annotations=WRITES)
async def create_note(title: Title, body: Body) -> str:
    """Write a new note, to remember something for later."""
    if title in (book := load()):
        raise ToolError("That title is taken.")
    save(book | {title: body})
    return f"Saved {title}."


@notes.tool(annotations=WRITES)
async def append_to_note(title: Title, body: Body) -> str:
    """Add a paragraph to the end of a note."""
    save(load() | {title: f"{await read_note(title)}\n\n{body}"})
    return f"Extended {title}."


@notes.tool(annotations=DESTROYS)
async def delete_note(title: Title) -> str:
    """Delete a note for good."""
    await read_note(title)
    save({other: body for other, body in load().items() if other != title})
    return f"Deleted {title}."


if __name__ == "__main__":
    notes.run()
