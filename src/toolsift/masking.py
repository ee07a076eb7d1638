"""Keep the secrets that this process has come across out of everything that it says.

The set is process-wide on purpose: a secret must be masked wherever it turns up, whoever read it from the config.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

MASK = "***"
_SHORTEST = 4
_SHORTEST_GUESSED = 6
"""For a value that only looks like a secret by its name. Masking "true" everywhere would help nobody."""
_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|cookie|authorization|apikey|(^|[-_])(key|pat|pwd|pass|auth|dsn|sig)s?($|[-_])",
    re.IGNORECASE,
)
_NOT_THE_SECRET = re.compile(r"[-_](file|path|dir|url|uri|endpoint|type|mode|method|name)$", re.IGNORECASE)

_forms: tuple[str, ...] = ()


def remember(secret: str, shortest: int = _SHORTEST) -> None:
    global _forms
    # A server may echo it inside JSON or a URL, or a line at a time.
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= 16]
    forms = {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace"), *lines}
    if len(secret.strip()) >= shortest and not forms.issubset(_forms):
        _forms = tuple(sorted(forms.union(_forms), key=len, reverse=True))


def remember_likely(named: Mapping[str, str], words: Sequence[str] = ()) -> None:
    """Remember the values whose names suggest a secret, among variables, headers, flags and the parts of URLs."""
    flags = [(flag, value) for flag, value in pairwise(words) if flag.startswith("--") and "=" not in flag]
    assigned = [(name, value) for word in words for name, _, value in [word.partition("=" if "=" in word else ":")]]
    for name, value in [*named.items(), *flags, *assigned, *_in_urls([*named.values(), *words])]:
        if _SECRET_NAME.search(name) and not _NOT_THE_SECRET.search(name) and "/" not in name and value[:2] != "--":
            scheme, _, credential = value.strip().partition(" ")
            remember(
                credential if credential and scheme.lower() in ("bearer", "basic", "token") else value,
                _SHORTEST_GUESSED,
            )


def spare(names: Iterable[str]) -> None:
    """With a server called postgres and the password "postgres", masking would only garble every id."""
    global _forms
    spared = " ".join(names)
    _forms = tuple(form for form in _forms if form not in spared)


def masked(text: str) -> str:
    for form in _forms:
        text = text.replace(form, MASK)
    return text


def masked_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {masked(key): masked_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(masked_json, value))
    return masked(value) if isinstance(value, str) else value


def _in_urls(texts: Iterable[str]) -> list[tuple[str, str]]:
    found = []
    for text in texts:
        with suppress(ValueError):
            if url := re.search(r"\w+://\S+", text):
                parts = urlsplit(url[0])
                found += [("password", form) for form in (parts.password or "", unquote(parts.password or ""))]
                found += parse_qsl(parts.query)
    return found
