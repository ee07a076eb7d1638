"""One SQLite file in WAL mode, safe for several threads and several processes."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolsift.errors import StoreError
from toolsift.store.migrations import MIGRATIONS

_BUSY_SECONDS = 5


class Sqlite:
    """Each use borrows a connection of its own, so a read never queues behind a write that waits for the lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.where = path, str(path)
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise StoreError(
                f"Cannot create {path}: {error.strerror}. Set TOOLSIFT_HOME to a writable folder."
            ) from None
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def check(self) -> None:
        if (verdict := self.rows("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._damaged(verdict.splitlines()[-1])

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._connection() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        connection = None
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
                connection.execute("PRAGMA cache_size = -256")  # in KiB: the system has the file cached already
            yield connection
        except sqlite3.Error as error:
            raise self._explain(error) from error
        finally:
            if connection:
                self._idle.append(connection)
            if self._closed:
                self.close()

    def _migrate(self) -> None:
        version = self.rows("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer toolsift. Upgrade, or set TOOLSIFT_HOME elsewhere.")
        if version == len(MIGRATIONS):
            return
        self._switch_to_wal()
        with self.transaction() as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]  # another process may have been first
            for number, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {number}")

    def _switch_to_wal(self) -> None:
        # SQLite does not wait for the lock here, and several clients may open a new store at once.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                return
            except StoreError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _explain(self, error: sqlite3.Error) -> StoreError:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            return self._damaged(str(error))
        return StoreError(f"Cannot use {self.path}: {error}. Check the free space, its permissions and who holds it.")

    def _damaged(self, how: str) -> StoreError:
        return StoreError(
            f"{self.path} is damaged ({how}). Move it aside, and toolsift will start a new one. That forgets all "
            "approvals and tokens, so each server's tools are then accepted as on first use."
        )
