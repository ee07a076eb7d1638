"""Count tokens: exactly for reports, roughly while serving, where the exact tokenizer would cost 80 MB."""

import re
from collections.abc import Iterable, Mapping

from toolsift.text import compact_json

# Roughly how o200k_base cuts text: short words are whole, long ones and numbers are in pieces.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,3}|\n+| {2,}|[^\x00-\x7f]")


def estimate(text: str) -> int:
    return len(_PIECE.findall(text))


def exact(texts: Iterable[str]) -> list[int]:
    """The o200k_base tokens of each text."""
    import toktok

    return list(toktok.batch_count(list(texts), "o200k_base"))


def definition_text(definition: Mapping[str, object]) -> str:
    """What a tool costs a model: its name, description and input schema, as compact JSON."""
    return compact_json({key: definition.get(key, "") for key in ("name", "description", "inputSchema")})
