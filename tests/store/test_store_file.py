"""The SQLite file, when something happens to it or to its folder."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from support.helpers import TOOLSIFT, ask, post

from toolsift import limits
from toolsift.errors import StoreError
from toolsift.store import sqlite
from toolsift.store.access_tokens import Token
from toolsift.store.migrations import MIGRATIONS, OLDEST_USABLE
from toolsift.store.store import Store

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX file system and shell")
WITH_NO_ROOM = ["-c", 'ulimit -f 0; exec "$@"', "sh"]
"""No file may grow, as on a full disk."""
TOKEN = Token("digest", "name", 1, None, None, None)


@on_posix
@pytest.mark.parametrize("fault", ["removed", "replaced", "damaged"])
def test_a_file_that_is_lost_while_in_use_is_noticed_and_not_made_again(tmp_path, fault, caplog):
    folder = tmp_path / "50% ?#é"
    with Store(folder) as store:
        store.tokens.add(TOKEN)
        for file in folder.iterdir() if fault != "damaged" else ():
            file.unlink()
        if fault == "replaced":
            with Store(folder) as successor:
                successor.save_vectors({"key": b"kept"})
        if fault == "damaged":
            (folder / "toolsift.db").write_bytes(b"")
        for use in (store.revision, store.tokens.all, lambda: store.results.put("", b"result")):
            with pytest.raises(StoreError, match=fault):
                use()
    assert len(caplog.records) == 1
    assert (folder / "toolsift.db").exists() == (fault != "removed")
    if fault == "replaced":
        with Store(folder) as successor:
            assert successor.vectors(["key"]) == {"key": b"kept"}


def test_tokens_that_vanish_are_not_taken_for_none(tmp_path):
    with Store(tmp_path) as store, closing(sqlite3.connect(tmp_path / "toolsift.db", isolation_level=None)) as other:
        store.tokens.add(TOKEN)
        assert store.tokens.all() == [TOKEN]
        other.execute("DELETE FROM tokens")
        with pytest.raises(StoreError, match="tokens are gone"):
            store.tokens.all()


def test_the_space_of_expired_results_is_given_back(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        store.tokens.add(TOKEN)
        store.results.put("", bytes(8 * 2**20))
        later = time.time() + limits.STORED_RESULT_HOURS * 3_600 + 1
        monkeypatch.setattr(time, "time", lambda: later)
        store.tidy()
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 2**20
        assert store.tokens.all() == [TOKEN]


@on_posix
@pytest.mark.anyio
async def test_approved_tools_are_served_from_a_full_disk(home):
    home.configure({"time": home.python_entry("-m", "mcp_server_time")})
    home.run("refresh")
    assert not home.config.with_name("toolsift.db-shm").exists()
    server = StdioServerParameters(
        command="sh", args=[*WITH_NO_ROOM, *TOOLSIFT, "serve"], env=home.env, cwd=home.folder
    )
    with (home.folder / "gateway.log").open("w") as log:
        async with Client(stdio_client(server, errlog=log)) as client:
            assert "UTC" in await ask(client, "time.get_current_time", timezone="UTC")


@on_posix
def test_a_store_that_cannot_be_upgraded_just_now_is_read_as_it_is(home, monkeypatch):
    monkeypatch.setattr(sqlite, "MIGRATIONS", MIGRATIONS[:OLDEST_USABLE])
    with Store(home.config.parent) as store:
        store.tokens.add(TOKEN._replace(name="laptop"))
    done = subprocess.run(["sh", *WITH_NO_ROOM, *TOOLSIFT, "token", "list"], env=home.env, capture_output=True)
    assert b"laptop" in done.stdout and b"upgraded at the next start" in done.stderr


@on_posix
def test_serving_over_http_fails_closed_when_the_store_is_moved(home):
    home.configure({})
    token = home.token("laptop")
    with home.serving_http() as url:
        assert [post(url, token=token).status_code, post(url).status_code] == [200, 401]
        for file in home.config.parent.glob("toolsift.db*"):
            file.rename(home.folder / file.name)
        home.run("list")
        assert [post(url).status_code, httpx2.get(url.replace("/mcp", "/ready")).status_code] == [503, 503]
    assert "moved, removed or replaced" in home.log
