"""Follow each server's starts and calls, so that every process can say how it is, and since when."""

import hashlib
import time
from contextlib import suppress
from functools import partial, reduce

import anyio

from toolsift.config.load import ServerEntry
from toolsift.errors import StoreError, UpstreamError
from toolsift.masking import masked
from toolsift.store.approvals import Whose
from toolsift.store.database import CLOCK_SKEW_SECONDS
from toolsift.store.health import Condition, Conditions, State
from toolsift.tasks import Tasks
from toolsift.text import storable

_REST_SECONDS = 0.1
_RETRY_SECONDS = 2
_HOW_IT_IS_REACHED = {"command", "args", "cwd", "env", "env_file", "inherit_env", "url", "headers"}
_HOW_IT_IS_REACHED |= {"openapi", "base_url", "credentials"}


class Health:
    """Notes what happens to servers. No call waits for the store, which is written only when a state changes."""

    def __init__(self, conditions: Conditions, tasks: Tasks) -> None:
        self._conditions = conditions
        self._unwritten: dict[Whose, tuple[Condition, ...]] = {}
        self._arrived = anyio.Event()
        tasks.repeat(self._write_next)

    def note(self, whose: Whose, event: Condition) -> None:
        # What a listing means depends on what came before it. Any other event stands alone.
        before = self._unwritten.get(whose, ())[:1] if event.state == "listed again" else ()
        self._unwritten[whose] = (*before, event)
        self._arrived.set()

    def of(self, whose: Whose, entry: ServerEntry) -> Condition | None:
        """None if it has not been used with these settings. This blocks."""
        events, condition = self._unwritten.get(whose, ()), None
        with suppress(StoreError):
            condition = self._conditions.get(whose)
        condition = _after_all(events, condition) if events else condition
        return condition if condition and condition.settings == settings_hash(entry) else None

    async def flush(self) -> bool:
        """False if the store did not take it all."""
        for whose, events in list(self._unwritten.items()):
            try:
                change = partial(_after_all, events)
                await anyio.to_thread.run_sync(self._conditions.update, whose, change, abandon_on_cancel=True)
            except StoreError:
                return False
            if self._unwritten.get(whose) is events:
                del self._unwritten[whose]
        return True

    async def _write_next(self) -> None:
        await self._arrived.wait()
        self._arrived = anyio.Event()
        while not await self.flush():  # noqa: ASYNC110 - a store gives no sign when it is back
            await anyio.sleep(_RETRY_SECONDS)
        await anyio.sleep(_REST_SECONDS)


def settings_hash(entry: ServerEntry) -> str:
    """It hashes the entry as it is written, which is the same in every window, whatever its folder and variables."""
    written = ascii(entry.settings.model_dump(include=_HOW_IT_IS_REACHED))
    return hashlib.sha256(written.encode()).hexdigest()


def event(settings: str, state: State, error: UpstreamError | None = None, search_path: str = "") -> Condition:
    """A condition as of now. It masks secrets, so it has to be made in the task of the window that knows them."""
    condition = Condition(settings, time.time(), state, search_path=storable(search_path))
    if not error:
        return condition
    message, details = (storable(masked(text)) for text in (error.message, error.details))
    return condition._replace(message=message, step=error.step.packed if error.step else "", details=details)


def _after_all(events: tuple[Condition, ...], stored: Condition | None) -> Condition:
    return reduce(_after, events[1:], _after(stored, events[0]))


def _after(stored: Condition | None, event: Condition) -> Condition:
    if stored and event.since < stored.since < time.time() + CLOCK_SKEW_SECONDS:
        return stored  # Another process has stored a later event.
    if stored and stored.settings != event.settings:
        stored = None
    if event.state == "listed again":
        if stored and stored.state in ("call failed", "listed again"):
            return stored._replace(state=event.state)
        event = event._replace(state="working")
    return stored if stored and stored.state == event.state == "working" else event
