"""How each server fared when it was last used, by any process."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from toolsift.store.approvals import Whose
from toolsift.store.database import Database

State = Literal["working", "start failed", "call failed", "listed again"]
"""A server that has listed its tools since a call failed may work again, but only another call can show it."""


class Condition(NamedTuple):
    settings: str
    """A hash of how the server is reached. Under other settings, this says nothing about it."""
    since: float
    state: State
    message: str = ""
    step: str = ""
    """As `NextStep.packed`."""
    details: str = ""
    search_path: str = ""
    """The PATH of the window that used it, which may have a program that a terminal's lacks."""


_COLUMNS = ", ".join(Condition._fields)
_SELECT = f"SELECT {_COLUMNS} FROM conditions WHERE config = ? AND server = ?"


class Conditions:
    """The latest `Condition` of each server."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, whose: Whose) -> Condition | None:
        return next((Condition(*row) for row in self._db.rows(_SELECT, whose)), None)

    def update(self, whose: Whose, change: Callable[[Condition | None], Condition]) -> None:
        """It takes the lock only if `change` makes a difference."""
        if change(stored := self.get(whose)) == stored:
            return
        with self._db.transaction() as db:
            condition = change(next((Condition(*row) for row in db.execute(_SELECT, whose).fetchall()), None))
            db.execute("DELETE FROM conditions WHERE config = ? AND server = ?", whose)
            db.execute(
                f"INSERT INTO conditions (config, server, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [*whose, *condition],
            )
