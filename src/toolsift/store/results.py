"""Large results, kept whole for a while."""

import secrets
import time
from collections import Counter

from toolsift import limits
from toolsift.errors import StoreError
from toolsift.store.database import Database


class Results:
    """Each result is kept with its owner, until it expires or its room is needed."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, owner: str, body: bytes) -> str:
        """Returns its id. To make room, whoever has the most loses their oldest."""
        if len(body) > limits.STORED_RESULTS_BYTES:
            raise StoreError("The result is larger than all the room for results.")
        result_id = f"r_{secrets.token_urlsafe(12)}"
        with self._db.transaction() as db:
            db.execute("DELETE FROM results WHERE stored_at < ?", [_oldest()])
            used = Counter(
                dict(db.execute("SELECT owner, CAST(sum(size) AS BIGINT) FROM results GROUP BY owner").fetchall())
            )
            while used.total() + len(body) > limits.STORED_RESULTS_BYTES:
                largest = max(+used, key=lambda who: used[who] + len(body) * (who == owner))
                oldest = "SELECT id, size FROM results WHERE owner = ? ORDER BY stored_at LIMIT 1"
                old_id, size = db.execute(oldest, [largest]).fetchone()
                db.execute("DELETE FROM results WHERE id = ?", [old_id])
                used[largest] -= size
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
