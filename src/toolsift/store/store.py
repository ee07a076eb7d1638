"""The store's interface. Its methods block, so async code calls those that write from a thread."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json

from toolsift.catalog.quarantine import digest_of
from toolsift.catalog.tool import Catalog
from toolsift.errors import StoreError
from toolsift.store.access_tokens import Tokens
from toolsift.store.approvals import Approvals
from toolsift.store.database import CLOCK_SKEW_SECONDS, Database, announce
from toolsift.store.examples import Examples
from toolsift.store.health import Conditions
from toolsift.store.log import Log
from toolsift.store.results import Results
from toolsift.store.sqlite import Sqlite
from toolsift.text import compact_json

_KEYS_PER_QUERY = 500
_DAY = 86_400
_UNUSED_SECONDS, _SUPERSEDED_SECONDS = 90 * _DAY, 7 * _DAY


@dataclass(frozen=True)
class CachedCatalog:
    catalog: Catalog
    listed_at: float


class Store:
    """All that toolsift keeps between runs and shares between processes, in SQLite or PostgreSQL."""

    def __init__(self, place: Path | str) -> None:
        """A folder, or a PostgreSQL URL."""
        self._db = Sqlite(place / "toolsift.db") if isinstance(place, Path) else _postgres(place)
        self.where = self._db.where
        self.is_remote = not isinstance(place, Path)
        self.approvals = Approvals(self._db)
        self.conditions = Conditions(self._db)
        self.examples = Examples(self._db)
        self.log = Log(self._db)
        self.results = Results(self._db)
        self.tokens = Tokens(self._db)
        self._used_vectors: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def check(self) -> None:
        """Raises StoreError unless it is sound and can be written."""
        self._db.check()
        with self._db.transaction() as db:
            db.execute("UPDATE revision SET number = number")

    def tidy(self) -> None:
        """Drop what has expired or is no longer used, and give the space back. For a gateway to call now and then."""
        self.results.drop_expired()
        now, used, self._used_vectors = time.time(), self._used_vectors, set()
        with self._db.transaction() as db:
            db.execute("UPDATE vectors SET used_at = ? WHERE used_at IS NULL", [now])
            for marks, batch in _batches(list(used)):
                db.execute(
                    f"UPDATE vectors SET used_at = ? WHERE used_at < ? AND key IN ({marks})", [now, now - _DAY, *batch]
                )
            db.execute("DELETE FROM vectors WHERE used_at < ?", [now - _UNUSED_SECONDS])
        self._db.shrink()

    def revision(self) -> int:
        """Changes whenever any process stores a catalog, an approval or a token."""
        return int(self._db.rows("SELECT number FROM revision")[0][0])

    def listing_times(self) -> dict[str, float]:
        return dict(self._db.rows("SELECT key, listed_at FROM catalogs"))

    def catalog(self, key: str, newer_than: float = 0) -> CachedCatalog | None:
        query = "SELECT body, listed_at FROM catalogs WHERE key = ? AND listed_at > ?"
        for body, listed_at in self._db.rows(query, [key, newer_than]):
            parts = from_json(body)  # This is quicker than `json`, and keeps one copy of each short string.
            catalog = Catalog(**{f.name: parts[f.name] for f in fields(Catalog) if f.init and f.name in parts})
            catalog.digests.update(parts.get("digests", {}))
            return CachedCatalog(catalog, listed_at)
        return None

    def save_catalog(self, key: str, catalog: Catalog, now: float) -> None:
        """`now` is when it was listed. A later listing stays, unless its time lies ahead: the clock was set back."""
        body = compact_json(vars(catalog) | {"digests": {tool["name"]: digest_of(tool) for tool in catalog.tools}})
        with self._db.transaction() as db:
            # Each edit of a server's settings leaves a catalog behind under the old key.
            db.execute(
                "DELETE FROM catalogs WHERE listed_at < ? OR (listed_at < ? AND key NOT IN (SELECT key FROM listings))",
                [now - _UNUSED_SECONDS, now - _SUPERSEDED_SECONDS],
            )
            if db.execute(
                "INSERT INTO catalogs (key, body, listed_at) VALUES (?, ?, ?) "
                "ON CONFLICT (key) DO UPDATE SET body = excluded.body, listed_at = excluded.listed_at "
                "WHERE catalogs.listed_at <= excluded.listed_at OR catalogs.listed_at > ?",
                [key, body, now, time.time() + CLOCK_SKEW_SECONDS],
            ).rowcount:
                db.execute("DELETE FROM failures WHERE key = ?", [key])
                announce(db)

    def failure(self, key: str) -> str:
        """Why a start failed before the store had `conditions`, unless the server has been listed since."""
        return next((row[0] for row in self._db.rows("SELECT message FROM failures WHERE key = ?", [key])), "")

    def vectors(self, keys: Sequence[str]) -> dict[str, bytes]:
        return dict(self._vector_rows("SELECT key, vector FROM vectors", keys))

    def vector_keys(self, keys: Sequence[str]) -> set[str]:
        """Which of `keys` have a vector."""
        return {row[0] for row in self._vector_rows("SELECT key FROM vectors", keys)}

    def save_vectors(self, vectors: Mapping[str, bytes]) -> None:
        with self._db.transaction() as db:
            db.executemany("INSERT INTO vectors (key, vector) VALUES (?, ?) ON CONFLICT DO NOTHING", vectors.items())

    def _vector_rows(self, select: str, keys: Sequence[str]) -> Iterator[Any]:
        self._used_vectors.update(keys)
        for marks, batch in _batches(keys):
            yield from self._db.rows(f"{select} WHERE key IN ({marks})", batch)


def _batches(keys: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each batch comes with the placeholders for its query."""
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        batch = keys[start : start + _KEYS_PER_QUERY]
        yield ",".join("?" * len(batch)), batch


def _postgres(url: str) -> Database:
    try:
        from toolsift.store.postgres import Postgres
    except ImportError:
        raise StoreError(
            'A PostgreSQL "store" needs the extra [postgres]. In toolsift\'s folder: pipx install --force ".[postgres]"'
        ) from None
    return Postgres(url)
