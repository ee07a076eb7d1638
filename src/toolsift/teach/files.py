"""The file that tells an agent what to write, and the file that it writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from toolsift import limits
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.config import jsonc
from toolsift.config.files import read_text
from toolsift.errors import ConfigError
from toolsift.teach import prompt
from toolsift.text import count, did_you_mean, quoted

_SHAPE = '{"server.tool": ["a request", "another"]}'


def exported(tools: Sequence[Tool], import_command: str) -> Json:
    instructions = (
        f"{prompt.TASK.format(tools='each of these tools')} Save them in a JSON file that maps ids to lists, "
        f"as in {_SHAPE}, and run `{import_command}`. You can do so for a few tools at a time."
    )
    return {"instructions": instructions, "tools": [prompt.summary(tool) for tool in tools]}


def read_requests(path: Path, tools: Sequence[Tool]) -> dict[Tool, list[str]]:
    """The requests for each of `tools` that has any. One mistake refuses the whole file."""
    by_id = {tool.id: tool for tool in tools}
    found: dict[Tool, list[str]] = {}
    for name, written in _entries(path):
        if not (tool := by_id.get(name.strip())):
            hint = did_you_mean(name, by_id) or " Use the ids that --export gives."
            raise ConfigError(f"{path}: there is no tool {quoted(name)}.{hint}")
        where = f"{path}: {quoted(tool.id)}"
        if requests := list(dict.fromkeys(found.get(tool, []) + _requests(written, where))):
            found[tool] = requests
        if len(requests) > limits.EXAMPLES_PER_TOOL:
            raise ConfigError(f"{where} has {count(len(requests), 'request')}. Keep {limits.EXAMPLES_PER_TOOL}.")
    if not found:
        raise ConfigError(f"{path} has no example requests. Write it as {_SHAPE}.")
    return found


def _entries(path: Path) -> Iterator[tuple[str, object]]:
    """Agents also write a line for each tool, or add "examples" to the entries of the exported file."""
    for line, value in jsonc.parse_sequence(read_text(path), str(path)):
        listed = as_object(value).get("tools")
        for entry in listed if isinstance(listed, list) else [value]:
            if not isinstance(entry, dict):
                raise ConfigError(f"{path}, line {line}: {quoted(entry)} is not an object. Write it as {_SHAPE}.")
            if "id" not in entry:
                yield from entry.items()
            elif "examples" in entry or entry.keys() <= {"id", "description", "parameters"}:
                yield str(entry["id"]), entry.get("examples")
            else:
                raise ConfigError(f'{path}: {quoted(entry["id"])} has no "examples". Put its requests under that key.')


def _requests(written: object, where: str) -> list[str]:
    texts = [] if written is None else [written] if isinstance(written, str) else written
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise ConfigError(f"{where} has {quoted(written)}. Give it a list of strings.")
    requests = [" ".join(text.split()) for text in texts]
    for request in requests:
        if len(request) > limits.EXAMPLE_CHARS:
            raise ConfigError(f"{where}: {quoted(request)} is over {limits.EXAMPLE_CHARS} characters. Shorten it.")
    return list(filter(None, requests))
