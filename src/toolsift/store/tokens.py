"""HTTP clients' tokens, by their hashes. A revoked one stays, as proof that tokens are in use."""

import time
from dataclasses import dataclass

from toolsift.store.database import Database

_SELECT = "SELECT digest, name, created_at, revoked_at FROM tokens"


@dataclass(frozen=True)
class Token:
    digest: str
    name: str
    created_at: float
    revoked_at: float | None


class Tokens:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, name: str, digest: str) -> bool:
        """False if a token of that name is in force."""
        with self._db.transaction() as db:
            if db.execute("SELECT 1 FROM tokens WHERE name = ? AND revoked_at IS NULL", [name]).fetchone():
                return False
            db.execute("INSERT INTO tokens (digest, name, created_at) VALUES (?, ?, ?)", [digest, name, time.time()])
            return True

    def revoke(self, name: str) -> bool:
        with self._db.transaction() as db:
            revoke = "UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL"
            return db.execute(revoke, [time.time(), name]).rowcount > 0

    def all(self) -> list[Token]:
        return [Token(*row) for row in self._db.rows(f"{_SELECT} ORDER BY created_at")]

    def find(self, digest: str) -> Token | None:
        return next((Token(*row) for row in self._db.rows(f"{_SELECT} WHERE digest = ?", [digest])), None)

    def ever_used(self) -> bool:
        return bool(self._db.rows("SELECT 1 FROM tokens LIMIT 1"))
