"""A tool's parameters under the names that every model's API takes, and from a caller's spelling back to their own."""

import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterable

from toolsift.catalog.names import short_hash, squashed

_LONGEST = 64
_SAFE = re.compile(rf"[A-Za-z_][A-Za-z0-9_]{{0,{_LONGEST - 1}}}")
"""Gemini's rule, which is stricter than Anthropic's. One name that breaks either makes every request fail."""
_UNSAFE = re.compile(r"[^A-Za-z0-9_]+")


def renamed(names: Collection[str]) -> dict[str, str]:
    """The listed name of each parameter that cannot be listed under its own. It does not depend on their order."""
    plain = {name: _plain(name) for name in names if not _SAFE.fullmatch(name)}
    uses = Counter([*names, *plain.values()])
    return {
        name: safe if uses[safe] == 1 and _SAFE.fullmatch(safe) else f"{safe[: _LONGEST - 9]}_{short_hash(name)}"
        for name, safe in plain.items()
    }


def near_misses(given: Collection[str], declared: Collection[str], targets: Iterable[str]) -> dict[str, str]:
    """For each undeclared name, the one absent target that differs from it only in case and punctuation."""
    unknown = [name for name in given if name not in declared]
    if not unknown:
        return {}
    meant = {squashed(name): name for name in targets if name not in given}
    rivals, uses = Counter(map(squashed, declared)), Counter(keys := list(map(squashed, unknown)))
    return {
        name: meant[key]
        for name, key in zip(unknown, keys, strict=True)
        if key and key in meant and rivals[key] == uses[key] == 1
    }


def needs_respelling(name: str) -> bool:
    """Whether a script cannot write it as a keyword argument."""
    return keyword.iskeyword(name) or not name.isidentifier()


def _plain(name: str) -> str:
    return re.sub(r"^(?=[0-9])", "_", _UNSAFE.sub("_", name).strip("_"))
