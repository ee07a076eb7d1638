"""Keep the secrets that toolsift has come across out of everything that it says.

A secret is masked wherever it turns up, whoever read it from the config. Each is kept with the configs that hold it, so
that one config cannot unmask another's. In the daemon each window has a set of its own, which goes when it does.
"""

import bisect
import json
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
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


@dataclass
class _Secrets:
    forms: list[str] = field(default_factory=list)
    """The longest first. It is replaced and never changed, since other threads may be reading it."""
    holders: dict[str, set[str]] = field(default_factory=dict)


_OF_THE_PROCESS = _Secrets()
_secrets = ContextVar("secrets", default=_OF_THE_PROCESS)
_holder = ContextVar("holder", default="")
_changing = threading.Lock()


def isolate() -> None:
    """Give this task, and the tasks and threads that it starts, a set of their own."""
    _secrets.set(_Secrets())


def remember(secret: str, shortest: int = _SHORTEST) -> None:
    known = _secrets.get()
    # A server may echo it inside JSON or a URL, or a line at a time.
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= 16]
    forms = {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace"), *lines}
    with _changing:
        for form in forms if len(secret.strip()) >= shortest else ():
            if form not in known.holders:
                bisect.insort(longer := known.forms.copy(), form, key=lambda other: -len(other))
                known.forms = longer
            known.holders.setdefault(form, set()).add(_holder.get())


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


@contextmanager
def held_by(config: str, server_names: Iterable[str]) -> Iterator[None]:
    """For reading a config. Afterwards a secret that is part of a server's name is masked only for another's sake.

    With a server called postgres and the password "postgres", masking would only garble every id.
    """
    known = _secrets.get()
    before, names = _holder.set(config), " ".join(server_names)
    try:
        yield
    finally:
        _holder.reset(before)
        with _changing:
            for form in [form for form in known.forms if form in names]:
                if others := known.holders.pop(form) - {config, ""}:
                    known.holders[form] = others
            known.forms = [form for form in known.forms if form in known.holders]


def masked(text: str) -> str:
    for form in _secrets.get().forms:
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
