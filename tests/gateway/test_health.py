"""A server's state, as several processes note it in one store."""

import pytest

from toolsift.config.load import ServerEntry
from toolsift.config.settings import ServerSettings
from toolsift.errors import UpstreamError
from toolsift.gateway.health import Health, event, settings_hash
from toolsift.store.store import Store
from toolsift.tasks import background_tasks

pytestmark = pytest.mark.anyio

WHOSE, ENTRY = ("default", "s"), ServerEntry("s", ServerSettings(command="s"))


def happened(state):
    return event(settings_hash(ENTRY), state, UpstreamError("No.\ud800") if "failed" in state else None)


async def test_the_latest_event_counts_and_only_a_change_is_written(tmp_path):
    with Store(tmp_path) as store:
        async with background_tasks() as tasks:
            first, second = Health(store.conditions, tasks), Health(store.conditions, tasks)

            async def stored_after(health, *events):
                for one in events:
                    health.note(WHOSE, one)
                expected = health.of(WHOSE, ENTRY)
                assert await health.flush()
                assert store.conditions.get(WHOSE) == expected
                return expected

            working = await stored_after(first, happened("start failed"), happened("listed again"))
            assert working.state == "working"
            assert await stored_after(second, happened("working"), happened("listed again")) == working

            late, failed = happened("working"), happened("call failed")
            assert await stored_after(first, failed._replace(since=late.since + 1e-6)) != working
            assert (await stored_after(second, late)).state == "call failed"
            assert (await stored_after(second, happened("listed again")))[2:4] == ("listed again", "No.?")
            assert first.of(WHOSE, ServerEntry("s", ServerSettings(command="mended"))) is None
            tasks.cancel()
