"""The store's interface. Its methods block, so async code calls those that write from a thread."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from toolsift.catalog.tool import Catalog
from toolsift.store.database import Database
from toolsift.text import compact_json

_TOKENS = "SELECT digest, name, created_at, revoked_at FROM tokens"
_KEYS_PER_QUERY = 500
_UNUSED_CATALOG_SECONDS = 90 * 86_400


@dataclass(frozen=True)
class CachedCatalog:
    catalog: Catalog
    listed_at: float


@dataclass(frozen=True)
class Token:
    digest: str
    name: str
    created_at: float
    revoked_at: float | None


class Store:
    def __init__(self, folder: Path) -> None:
        self._db = Database(folder / "toolsift.db")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def catalog(self, key: str) -> CachedCatalog | None:
        for body, listed_at in self._db.rows("SELECT body, listed_at FROM catalogs WHERE key = ?", [key]):
            parts = json.loads(body)
            return CachedCatalog(
                Catalog(**{f.name: parts[f.name] for f in fields(Catalog) if f.name in parts}), listed_at
            )
        return None

    def save_catalog(self, key: str, catalog: Catalog) -> None:
        body, now = compact_json(vars(catalog)), time.time()
        with self._db.transaction() as db:
            # Each edit of a server's settings leaves a catalog behind under the old key.
            db.execute("DELETE FROM catalogs WHERE key = ? OR listed_at < ?", [key, now - _UNUSED_CATALOG_SECONDS])
            db.execute("INSERT INTO catalogs (key, body, listed_at) VALUES (?, ?, ?)", [key, body, now])
            db.execute("DELETE FROM failures WHERE key = ?", [key])

    def failure(self, key: str) -> str:
        """Why the server's last start failed, if it did."""
        return next((row[0] for row in self._db.rows("SELECT message FROM failures WHERE key = ?", [key])), "")

    def save_failure(self, key: str, message: str) -> None:
        with self._db.transaction() as db:
            db.execute(
                "INSERT INTO failures (key, message) VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET message = excluded.message",
                [key, message],
            )

    def vectors(self, keys: Sequence[str]) -> dict[str, bytes]:
        return dict(self._rows_among("SELECT key, vector FROM vectors", keys))

    def vector_keys(self, keys: Sequence[str]) -> set[str]:
        """Which of `keys` have a vector."""
        return {row[0] for row in self._rows_among("SELECT key FROM vectors", keys)}

    def save_vectors(self, vectors: Mapping[str, bytes]) -> None:
        with self._db.transaction() as db:
            db.executemany("INSERT INTO vectors (key, vector) VALUES (?, ?) ON CONFLICT DO NOTHING", vectors.items())

    def add_token(self, name: str, digest: str) -> bool:
        """False if a token of that name is in force."""
        with self._db.transaction() as db:
            if db.execute("SELECT 1 FROM tokens WHERE name = ? AND revoked_at IS NULL", [name]).fetchone():
                return False
            db.execute("INSERT INTO tokens (digest, name, created_at) VALUES (?, ?, ?)", [digest, name, time.time()])
            return True

    def revoke_token(self, name: str) -> bool:
        with self._db.transaction() as db:
            revoke = "UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL"
            return db.execute(revoke, [time.time(), name]).rowcount > 0

    def tokens(self) -> list[Token]:
        """Revoked ones too."""
        return [Token(*row) for row in self._db.rows(f"{_TOKENS} ORDER BY created_at")]

    def token(self, digest: str) -> Token | None:
        return next((Token(*row) for row in self._db.rows(f"{_TOKENS} WHERE digest = ?", [digest])), None)

    def ever_had_tokens(self) -> bool:
        return bool(self._db.rows("SELECT 1 FROM tokens LIMIT 1"))

    def _rows_among(self, select: str, keys: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            batch = keys[start : start + _KEYS_PER_QUERY]
            yield from self._db.rows(f"{select} WHERE key IN ({','.join('?' * len(batch))})", batch)
