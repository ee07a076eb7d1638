"""One SQLite file in WAL mode, safe for several threads and several processes."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from toolsift.errors import StoreError
from toolsift.store.migrations import MIGRATIONS, OLDEST_USABLE

logger = logging.getLogger(__name__)

_BUSY_SECONDS = 5
_SLACK_BYTES = 4 * 2**20
_SMALLEST_BYTES = 512
_NO_ROOM = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)


class Sqlite:
    """Each use borrows a connection of its own, so a read never queues behind a write that waits for the lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.where = path, str(path)
        self._idle: list[sqlite3.Connection] = []
        self._closed = self._migrated = False
        self._damage = self._logged = ""
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._opened = path.stat()
        except OSError as error:
            raise StoreError(
                f"Cannot create {path}: {error.strerror}. Set TOOLSIFT_HOME to a writable folder."
            ) from None
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise
        self._migrated = True

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def check(self) -> None:
        if (verdict := self.rows("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._damaged(verdict.splitlines()[-1])

    def shrink(self) -> None:
        free, pages, size = (
            self.rows(f"PRAGMA {name}")[0][0] for name in ("freelist_count", "page_count", "page_size")
        )
        # VACUUM rewrites all that is left, while other writers wait.
        if free > pages / 2 and free * size > _SLACK_BYTES:
            self.rows("VACUUM")
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._connection() as connection:
            try:
                return connection.execute(query, values).fetchall()
            except sqlite3.OperationalError as error:
                # Even to read, SQLite creates two files beside this one, which a full or read-only folder refuses.
                # While there is no log of newer writes, the file alone is the whole store.
                log = self.path.with_name(f"{self.path.name}-wal")
                if error.sqlite_errorcode & 0xFF not in _NO_ROOM or (log.exists() and log.stat().st_size):
                    raise
                with closing(self._connect("mode=ro&immutable=1")) as reader:
                    return reader.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        self._check_file()
        connection = None
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect("mode=rw")  # This mode never creates the file.
                with suppress(sqlite3.OperationalError):
                    connection.execute("PRAGMA cache_size = -256")  # 256 KiB will do, since the system caches the file.
                    connection.execute(f"PRAGMA journal_size_limit = {_SLACK_BYTES}")
            yield connection
        except sqlite3.Error as error:
            raise self._explain(error) from error
        finally:
            if connection:
                self._idle.append(connection)
            if self._closed:
                self.close()

    def _connect(self, options: str) -> sqlite3.Connection:
        uri = f"file:{quote(os.fsencode(self.path), safe='')}?{options}"
        # A cached statement would keep a copy of its last values, such as a whole stored result.
        return sqlite3.connect(
            uri, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=0, uri=True
        )

    def _check_file(self) -> None:
        """Open connections would carry on with a file that is gone, and never see a token revoked in its successor."""
        try:
            now = self.path.stat()
        except OSError:
            now = None
        if not (now and os.path.samestat(now, self._opened)):
            raise self._lost(f"{self.path} was moved, removed or replaced while in use. Restart toolsift.")
        if self._damage or (self._migrated and now.st_size < _SMALLEST_BYTES):
            raise self._damaged(self._damage or "it is cut short")

    def _migrate(self) -> None:
        version = self.rows("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer toolsift. Upgrade, or set TOOLSIFT_HOME elsewhere.")
        if version == len(MIGRATIONS):
            return
        try:
            if not version:
                self._switch_to_wal()
            self._run_migrations()
        except StoreError as error:
            if version < OLDEST_USABLE or self._damage:
                raise
            logger.warning("%s It will be upgraded at the next start.", error)

    def _run_migrations(self) -> None:
        with self.transaction() as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]  # Another process may have been first.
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
        self._damage = how  # It is remembered, since pages in the cache would go on answering some queries.
        return self._lost(
            f"{self.path} is damaged ({how}). Stop every toolsift. Move it aside, and toolsift will start a new one. "
            "That forgets all approvals and tokens, so each server's tools are then accepted as on first use."
        )

    def _lost(self, message: str) -> StoreError:
        if self._migrated and message != self._logged:
            logger.warning("%s", message)
        self._logged = message
        return StoreError(message)
