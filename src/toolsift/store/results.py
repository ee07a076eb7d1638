"""Large results, kept whole for a while."""

import secrets
import time

from toolsift import limits
from toolsift.errors import StoreError
from toolsift.store.database import Database


class Results:
    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, owner: str, body: bytes) -> str:
        """Returns its id. The oldest results make room for it."""
        result_id = f"r_{secrets.token_urlsafe(12)}"
        with self._db.transaction() as db:
            room = limits.STORED_RESULTS_BYTES - len(body)
            if room < 0:
                raise StoreError("The result is larger than all the room for results.")
            for old_id, size, stored_at in db.execute(
                "SELECT id, size, stored_at FROM results ORDER BY stored_at DESC"
            ).fetchall():
                if (room := room - size) < 0 or stored_at < _oldest():
                    db.execute("DELETE FROM results WHERE id = ?", [old_id])
            values = [result_id, owner, time.time(), len(body), body]
            db.execute("INSERT INTO results (id, owner, stored_at, size, body) VALUES (?, ?, ?, ?, ?)", values)
        return result_id

    def owner(self, result_id: str) -> str | None:
        """None if there is no such result, or it has expired."""
        rows = self._db.rows("SELECT owner FROM results WHERE id = ? AND stored_at >= ?", [result_id, _oldest()])
        return str(rows[0][0]) if rows else None

    def body(self, result_id: str) -> bytes | None:
        rows = self._db.rows("SELECT body FROM results WHERE id = ? AND stored_at >= ?", [result_id, _oldest()])
        return bytes(rows[0][0]) if rows else None

    def drop_expired(self) -> None:
        if self._db.rows("SELECT 1 FROM results WHERE stored_at < ? LIMIT 1", [_oldest()]):
            with self._db.transaction() as db:
                db.execute("DELETE FROM results WHERE stored_at < ?", [_oldest()])


def _oldest() -> float:
    return time.time() - limits.STORED_RESULT_HOURS * 3_600
