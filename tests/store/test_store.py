"""What both databases have to do alike."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolsift import limits
from toolsift.catalog.tool import Catalog
from toolsift.errors import StoreError
from toolsift.store.access_tokens import Token
from toolsift.store.health import Condition
from toolsift.store.log import Entry
from toolsift.store.migrations import MIGRATIONS
from toolsift.store.store import Store

pytestmark = pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)

DAY = 86_400
ODD = "100% ? '\"; é 🙂"


@pytest.fixture
def place(home):
    return home.store or home.config.parent


def test_everything_comes_back_as_it_was_stored(place):
    now, whose, definition = time.time(), ("default", ODD), {"name": ODD, "description": "a\0b"}
    entry = Entry(now, "default", "owner", ODD, "call", "s", "s.t", "", "ok", 1.5, 2**40, ODD, "run x", "s.t")
    with Store(place) as store:
        store.check()
        store.save_catalog("key", Catalog([definition]), now)
        store.conditions.update(whose, lambda _: Condition("hash", now, "call failed", f"{ODD}\0"))
        store.save_vectors({"v": bytes(range(256))})
        store.approvals.take_baseline(whose, [definition])
        store.approvals.take_baseline(whose, [{"name": "late"}])
        store.approvals.note_shown(whose, {})
        store.log.append([entry._replace(time=now - 2 * 86_400), entry], "default", 1)
        result = store.results.put(ODD, b"\0\xff")
    with Store(place) as store:
        assert store.catalog("key").catalog == Catalog([definition]) and store.catalog("key", now) is None
        assert store.conditions.get(whose).message.startswith(ODD)
        assert store.vectors([*map(str, range(600)), "v"]) == {"v": bytes(range(256))}
        assert store.approvals.versions(whose, ODD) == [definition] and len(store.approvals.digests(whose)) == 1
        assert [found for _, found in store.log.newest_first()] == store.log.since("default", 0) == [entry]
        assert (store.results.owner(result), store.results.body(result)) == (ODD, b"\0\xff")
        assert store.results.owner("r_\0") is None


def test_whoever_has_the_most_results_loses_their_oldest(place, monkeypatch):
    monkeypatch.setattr(limits, "STORED_RESULTS_BYTES", 10)
    with Store(place) as store:
        ids = [store.results.put("modest", b"1"), *(store.results.put("", b"four") for _ in range(3))]
        with pytest.raises(StoreError):
            store.results.put("", b"far too large")
        assert [store.results.body(one) for one in ids] == [b"1", None, b"four", b"four"]


def test_of_many_that_create_the_store_and_a_token_at_once_one_wins(place):
    def create(number):
        with Store(place) as store:
            return store.tokens.add(Token(str(number), "same", time.time(), None, None, None))

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(create, range(8))) == 1


def test_an_older_listing_never_replaces_a_newer_one(place):
    now = time.time()
    with Store(place) as store:

        def save(name, listed_at):
            store.save_catalog("key", Catalog([{"name": name}]), listed_at)
            return store.catalog("key").catalog.tools[0]["name"]

        assert [save("new", now), save("old", now - 1), save("newer", now + 1)] == ["new", "new", "newer"]
        assert [save("by a wrong clock", now + DAY), save("right", now)] == ["by a wrong clock", "right"]


def test_unused_catalogs_and_vectors_go(place, monkeypatch):
    now = time.time()
    with Store(place) as store:
        for key in ("superseded", "current"):
            store.save_catalog(key, Catalog([]), now - 8 * DAY)
            store.approvals.note_listing(("default", "s"), key)
        store.save_catalog("other", Catalog([]), now)
        assert store.listing_times().keys() == {"current", "other"}

        store.save_vectors({"used": b"1", "unused": b"2"})
        store.tidy()
        monkeypatch.setattr(time, "time", lambda: now + 91 * DAY)
        store.vectors(["used"])
        store.tidy()
        assert store.vector_keys(["used", "unused"]) == {"used"}


def test_an_older_store_is_upgraded_and_a_newer_one_refused(home, place, monkeypatch):
    steps = f"toolsift.store.{'postgres' if home.store else 'sqlite'}.MIGRATIONS"
    with monkeypatch.context() as older:
        older.setattr(steps, (*MIGRATIONS[:3], (*MIGRATIONS[3], "INSERT INTO tokens VALUES ('d', 'old', 1, NULL)")))
        Store(place).__exit__()
    with Store(place) as store:
        assert store.tokens.all() == [Token("d", "old", 1, None, None, None)]
    monkeypatch.setattr(steps, MIGRATIONS[:-1])
    with pytest.raises(StoreError, match="newer toolsift"):
        Store(place)
