"""Answers that a script has not taken hold its further requests back."""

import pytest

from toolsift.limits import SCRIPT_BACKLOG_BYTES, SCRIPT_PARALLEL_CALLS
from toolsift.sandbox.backlog import Backlog

pytestmark = pytest.mark.anyio


async def test_requests_start_as_there_is_room_for_their_answers():
    backlog = Backlog()
    turns = [backlog.join(number) for number in range(100)]

    def started():
        return sum(turn.is_set() for turn in turns)

    assert started() == SCRIPT_PARALLEL_CALLS
    backlog.answered(0, SCRIPT_BACKLOG_BYTES)
    for number in range(1, SCRIPT_PARALLEL_CALLS):
        backlog.release(number)
    assert started() == SCRIPT_PARALLEL_CALLS
    backlog.release(0)
    assert started() == SCRIPT_PARALLEL_CALLS + 1
    backlog.hurry(99)
    assert turns[99].is_set() and not turns[98].is_set()
