"""What the user has approved, by config and server name: not by settings, so that editing those resets nothing."""

import json
import time
from collections.abc import Iterable, Mapping

from toolsift.catalog.quarantine import covered_fields, digest_of
from toolsift.catalog.tool import Json
from toolsift.store.database import Database, Transaction, announce
from toolsift.text import compact_json

Whose = tuple[str, str]
"""A config's id and a server's name."""
_OF_SERVER = "WHERE config = ? AND server = ?"
_ROWS_AT_ONCE = 1_000


class Approvals:
    """The approved definitions, each server's last listing, and what the user was last shown."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self.last_read: dict[Whose, frozenset[str]] = {}
        """What `digests` last gave. No approval is ever withdrawn, so it still holds while the store is away."""

    def has_baseline(self, whose: Whose) -> bool:
        return bool(self._db.rows(f"SELECT 1 FROM baselines {_OF_SERVER}", whose))

    def take_baseline(self, whose: Whose, definitions: Iterable[Json]) -> None:
        """Of several processes that try, only the first counts."""
        rows = _rows(whose, definitions)
        with self._db.transaction() as db:
            if db.execute(
                "INSERT INTO baselines (config, server) VALUES (?, ?) ON CONFLICT DO NOTHING", whose
            ).rowcount:
                _approve(db, rows)

    def approve(self, whose: Whose, definitions: Iterable[Json]) -> None:
        rows = _rows(whose, definitions)
        with self._db.transaction() as db:
            _approve(db, rows)

    def digests(self, whose: Whose) -> frozenset[str]:
        rows = self._db.rows(f"SELECT digest FROM approvals {_OF_SERVER}", whose)
        self.last_read[whose] = frozenset(row[0] for row in rows)
        return self.last_read[whose]

    def versions(self, whose: Whose, name: str) -> list[Json]:
        query = f"SELECT body FROM approvals {_OF_SERVER} AND name = ? ORDER BY approved_at DESC"
        return [json.loads(row[0]) for row in self._db.rows(query, [*whose, name])]

    def last_listing(self, whose: Whose) -> str | None:
        """The key of the catalog last read for this server. A client's variables may differ from a terminal's."""
        return next((row[0] for row in self._db.rows(f"SELECT key FROM listings {_OF_SERVER}", whose)), None)

    def note_listing(self, whose: Whose, key: str) -> None:
        with self._db.transaction() as db:
            db.execute(
                "INSERT INTO listings (config, server, key) VALUES (?, ?, ?) "
                "ON CONFLICT (config, server) DO UPDATE SET key = excluded.key",
                [*whose, key],
            )

    def shown(self, whose: Whose) -> dict[str, list[str]]:
        """The digests that the user last saw waiting, by name."""
        rows = self._db.rows(f"SELECT name, digests FROM shown {_OF_SERVER}", whose)
        return {name: digests.split() for name, digests in rows}

    def note_shown(self, whose: Whose, digests: Mapping[str, list[str]]) -> None:
        with self._db.transaction() as db:
            db.executemany(
                "INSERT INTO shown (config, server, name, digests) VALUES (?, ?, ?, ?) "
                "ON CONFLICT (config, server, name) DO UPDATE SET digests = excluded.digests",
                [(*whose, name, " ".join(seen)) for name, seen in digests.items()],
            )


def _rows(whose: Whose, definitions: Iterable[Json]) -> list[tuple[object, ...]]:
    """Made before the transaction, since other writers wait for as long as that lasts."""
    return [(*whose, d["name"], digest_of(d), compact_json(covered_fields(d)), time.time()) for d in definitions]


def _approve(db: Transaction, rows: list[tuple[object, ...]]) -> None:
    # Many rows to a statement: after each one, a thread has to wait its turn for the interpreter.
    for batch in (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)):
        db.execute(
            "INSERT INTO approvals (config, server, name, digest, body, approved_at) "
            f"VALUES {', '.join(['(?, ?, ?, ?, ?, ?)'] * len(batch))} ON CONFLICT DO NOTHING",
            [value for row in batch for value in row],
        )
        names = [row[2] for row in batch]
        db.execute(
            f"DELETE FROM shown {_OF_SERVER} AND name IN ({', '.join('?' * len(names))})", [*batch[0][:2], *names]
        )
    announce(db)
