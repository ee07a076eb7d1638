"""Tools as the text that a model reads. Every token here is paid for on every search."""

import re

from toolsift.catalog.scan import findings_in
from toolsift.catalog.schema import description_of, parameters
from toolsift.catalog.signature import OMITTED, display_name, return_type, signature
from toolsift.catalog.tool import Json, Tool, as_text
from toolsift.text import clip, compact_json, count, first_sentence, one_line, some
from toolsift.view.servers import ServerView
from toolsift.wording import Wording

_PARAMETER_NOTES_CHARS = 480
_RETURN_TYPE_CHARS = 120
_INSTRUCTIONS_CHARS = 3_000
_NAMED_PARAMETERS = 12
_FILLER_WORDS = ("a", "an", "the", "of", "to", "for", "in", "on", "from")
_NEED = re.compile(
    r"^(?:\(optional\)|optional[:.])\s+|(?<=\.)\s+required\.$|\s+\((?:optional|required)\)(?=\.|$)", re.IGNORECASE
)
_NEED_IN_BRACKETS = re.compile(r"\((?:optional|required)\)", re.IGNORECASE)
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])")


def brief(tool: Tool) -> str:
    """Most parameters are strings, so after the best hit only the other types are named."""
    return _headline(tool, signature(tool.input_schema, 130, strings_untyped=True), 110)


def least(tool: Tool) -> str:
    """For a hit that is seldom the one: what a call must have, or a few optional parameters if it needs none."""
    schema = tool.input_schema
    needs_some = any(parameter.required for parameter in parameters(schema, schema))
    shown = signature(schema, 150 if needs_some else 60, required_only=needs_some, strings_untyped=True)
    return _headline(tool, shown, 70)


def detailed(tool: Tool) -> str:
    """Enough to call the tool: a fuller signature, what it returns, and what its parameters mean."""
    typed = signature(tool.input_schema, 520, defaults=True) + _returns(tool, " -> ", _RETURN_TYPE_CHARS)
    lines, room = [_headline(tool, typed, 200)], _PARAMETER_NOTES_CHARS
    for parameter in parameters(tool.input_schema, tool.input_schema):
        description = _without_need(description_of(parameter.schema, tool.input_schema), parameter.required)
        # A required parameter's later sentences often hold its format.
        note = one_line(description, 130) if parameter.required else first_sentence(description, 80)
        if _only_repeats(note, f"{tool.id} {parameter.name}"):
            continue
        if room <= 0:
            return "\n".join([*lines, f" {OMITTED}"])
        lines.append(f" {display_name(parameter.name)}: {note}")
        room -= len(lines[-1])
    return "\n".join(lines)


def with_spelling(text: str, spelling: str | None) -> str:
    headline, *rest = text.split("\n", 1)
    return "\n".join([headline, f" in scripts: {spelling}", *rest]) if spelling else text


def named(tool: Tool, sentence_chars: int) -> str:
    """For browsing. Without the required parameters' names, a model would guess them."""
    wanted = parameters(tool.input_schema, tool.input_schema)
    required = [display_name(parameter.name) for parameter in wanted if parameter.required][:_NAMED_PARAMETERS]
    rest = [OMITTED] if len(required) < len(wanted) else []
    shown = f"({', '.join([*required, *rest])})" if wanted else signature(tool.input_schema, 40)
    return _headline(tool, shown, sentence_chars)


def terse(tool: Tool) -> str:
    return _headline(tool, f"({OMITTED})", 60)


def whole(tool: Tool) -> str:
    parts = [tool.id + _mark(tool), tool.description.strip(), f"Input schema: {compact_json(tool.input_schema)}"]
    if tool.output_schema:
        parts += [_returns(tool, "Returns: ", 600), f"Output schema: {compact_json(tool.output_schema)}"]
        if tool.output_schema.get("required") == ["result"]:
            parts.append('Where its text shows only the value of "result", a script gets that value, with no wrapper.')
    if tool.annotations.get("destructiveHint") is True and not tool.read_only:
        parts.append("Its server marks it as destructive.")
    return "\n".join(filter(None, parts))


def server_line(server: ServerView, description_chars: int = 100) -> str:
    facts = [count(len(server.tools), "tool") if server.listed else "not listed"]
    facts += [f"{server.held} held"] if server.held else []
    facts += [f"tags: {one_line(', '.join(server.tags), 60)}"] if server.tags else []
    description = f": {one_line(server.description, description_chars)}" if server.description else ""
    return f"{server.name} ({'; '.join(facts)}){description}"


def resource_line(resource: Json) -> str:
    title = as_text(resource.get("title")) or as_text(resource.get("name"))
    line = f"{one_line(title, 80)} <{clip(resource['uri'], 160)}>".lstrip()
    # Resources come and go too freely to be approved, so they get only the scan.
    return "(withheld)" if findings_in(line) else line


def server_page(server: ServerView, wording: Wording) -> str:
    parts = [server_line(server, 500)]
    if instructions := server.instructions.strip():
        parts.append(f"Its instructions:\n{clip(instructions, _INSTRUCTIONS_CHARS)}")
    if server.has_category_level:
        parts.append("Categories: " + some([f"{name} ({len(tools)})" for name, tools in server.categories.items()], 60))
    elif server.tools:
        parts.append("Tools: " + some([tool.name for tool in server.tools], 30))
    if server.resources:
        parts.append("Resources: " + some(list(map(resource_line, server.resources)), 10))
    cut = len(instructions) > _INSTRUCTIONS_CHARS or len(server.resources) > 10
    rest = " With a query, it also searches the rest of its instructions and resources." if cut else ""
    return "\n".join([*parts, wording["browse"].format(compact_json(server.name)).lstrip() + rest])


def _headline(tool: Tool, parameters: str, sentence_chars: int) -> str:
    sentence = first_sentence(tool.description, sentence_chars) if sentence_chars else ""
    return f"{tool.id}{parameters}{_mark(tool)} {sentence}".rstrip()


def _without_need(note: str, required: bool) -> str:
    """Drops a mark that repeats the signature. One that disagrees with it, or may be about a value's fields, stays."""
    shorter = _NEED.sub(lambda mark: "" if ("required" in mark[0].lower()) == required else mark[0], note, count=1)
    return note if _NEED_IN_BRACKETS.search(shorter) else shorter


def _only_repeats(note: str, names: str) -> bool:
    """Whether a note adds nothing to the names, as "The ID of the issue to close" for `close_issue.issue_id`."""
    said = {*_FILLER_WORDS, *re.split(r"[\W_]+", _CASE_CHANGE.sub(" ", names).lower())}
    return said.issuperset(note.lower().removesuffix(".").split())


def _returns(tool: Tool, prefix: str, limit: int) -> str:
    name = return_type(tool.output_schema, limit) if tool.output_schema else ""
    return name and prefix + name


def _mark(tool: Tool) -> str:
    return " [read-only]" * tool.read_only + " [asks the user]" * tool.needs_confirmation
