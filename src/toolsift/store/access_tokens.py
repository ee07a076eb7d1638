"""HTTP clients' tokens, by their hashes. A revoked one stays, as proof that tokens are in use."""

import time
from typing import NamedTuple

from toolsift.errors import StoreError
from toolsift.store.database import Database, announce


class Token(NamedTuple):
    """What is kept of a token. Its secret is not, only the digest of that."""

    digest: str
    name: str
    created_at: float
    revoked_at: float | None
    profile: str | None
    expires_at: float | None

    @property
    def in_force(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or time.time() < self.expires_at)


_COLUMNS = ", ".join(Token._fields)
_IN_FORCE = "name = ? AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > ?)"


class Tokens:
    """The table of tokens. Each change is announced to the running gateways."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._were_in_use = False

    def add(self, token: Token) -> bool:
        """False if a token of that name is in force."""
        with self._db.transaction() as db:
            if db.execute(f"SELECT 1 FROM tokens WHERE {_IN_FORCE}", [token.name, time.time()]).fetchone():
                return False
            db.execute(f"INSERT INTO tokens ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", token)
            announce(db)
            return True

    def revoke(self, name: str) -> bool:
        with self._db.transaction() as db:
            announce(db)
            now = time.time()
            return bool(db.execute(f"UPDATE tokens SET revoked_at = ? WHERE {_IN_FORCE}", [now, name, now]).rowcount)

    def all(self) -> list[Token]:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM tokens ORDER BY created_at")
        # An empty table would mean that no token was ever made, and let local clients in.
        if self._were_in_use and not rows:
            raise StoreError(f"The tokens are gone from {self._db.where}. Create one, or restart toolsift.")
        self._were_in_use = bool(rows)
        return [Token(*row) for row in rows]
