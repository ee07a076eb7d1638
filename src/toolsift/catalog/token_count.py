"""Count tokens: exactly for reports, roughly while serving, where the exact tokenizer would cost 80 MB."""

import logging
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from itertools import islice

from toolsift.text import compact_json

logger = logging.getLogger(__name__)

# Roughly how o200k_base cuts text: short words are whole, long ones and numbers are in pieces, and emoji and rare
# scripts take two for each character.
_PIECE = re.compile(
    r"(?<=[a-z]{9})[a-z]{1,2}|[_.-]?[A-Z]?[a-z]{1,9}|[A-Z]{1,3}|[0-9]{1,3}| (?=[0-9])"
    r"|[!-/:-@\[-`{-~]{1,4}|[\r\n]{1,8}|[ \t]{2,32}"
    r"|[\u0370-\u06ff]{1,3}|(?=[^\x00-\u0e7f\u1e00-\uffff])|[^ \t]"
)
_MOST_CHARS_PER_TOKEN = 33


def estimate(text: str, sample_chars: int = 200_000) -> int:
    sample = text[:sample_chars]
    return len(_PIECE.findall(sample)) * len(text) // max(len(sample), 1)


def exceeds(text: str, budget: int) -> bool:
    if len(text) > budget * _MOST_CHARS_PER_TOKEN:
        return True
    return len(text) * 2 > budget and len(prefix(text, budget)) < len(text)


def prefix(text: str, budget: int, start: int = 0) -> str:
    """As much of the text from `start` as fits the budget."""
    end = start + budget * _MOST_CHARS_PER_TOKEN
    beyond = next(islice(_PIECE.finditer(text, start, end), budget, None), None)
    return text[start : beyond.start() if beyond else end]


@cache
def _has_tokenizer() -> bool:
    if not (found := find_spec("toktok")):
        logger.warning("Token counts are estimates, since the package toktok-rs is not installed here.")
    return found is not None


def exact(texts: Iterable[str]) -> list[int]:
    """The o200k_base tokens of each text, or an estimate where toolsift was installed without the tokenizer."""
    if not _has_tokenizer():
        return list(map(estimate, texts))
    import toktok

    return list(toktok.batch_count(list(texts), "o200k_base"))


def definition_text(definition: Mapping[str, object]) -> str:
    """What a tool costs a model: its name, description and input schema, as compact JSON."""
    return compact_json({key: definition.get(key, "") for key in ("name", "description", "inputSchema")})
